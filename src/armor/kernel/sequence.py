"""Fixed-sequence testing: several candidates, each with several claims, within one δ.

Every claim of a candidate is tested at nearly the whole level, and the first whose bound does not
exceed its threshold ends the sequence (Berger, 1982). A claim that passes reports the larger of its
threshold and a bound at a small part of the level; one that is never reached reports only that
second bound.

Take the first claim whose true gain is at most its threshold. Earlier claims, and the rest of its
candidate's, err only through their small parts. Any other error needs this claim's bound to exceed
its true gain. These levels sum to δ, so all the reported bounds hold together.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf

_REPORTED = 0.1  # of each candidate's level

LowerBound = Callable[[float], float]  # from a level


def fixed_sequence(
    bounds: Iterable[Sequence[LowerBound]], thresholds: Sequence[Sequence[float]], delta: float
) -> Iterator[tuple[float, list[float]]]:
    """For each candidate reached, the level of its tests and the bound to report for each claim.

    The thresholds must be fixed before the test. With one of infinity, a bound is reported whole.
    """
    for own, bars in zip(bounds, thresholds, strict=True):
        part = delta * _REPORTED / len(own)
        level, reported, going = delta - part * (len(own) - 1), [], True
        for bound, threshold in zip(own, bars, strict=True):
            whole = bound(level) if going else inf
            if going and not whole > threshold:
                reported.append(whole)
                going = False
            else:
                reported.append(max(threshold if going else -inf, min(bound(part), whole)))
        yield level, reported
        if not going:
            return
        delta *= 1 - _REPORTED
