"""Whether a log shows that the world, or the logger, depends on more than the state.

Each check splits the steps in two, by period or by what came before them, and matches the two
sides' steps within each state, or state and action. If the split does not matter, the differences
are as likely to be positive as negative, and their standardised sum has tails no heavier than a
normal's. The evidence is a likelihood ratio on those sums, averaged over the splits.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from armor.errors import InputError
from armor.inference.claim import Claim
from armor.kernel.arrays import Floats, Ints, mix, offsets_of
from armor.logs.log import Log
from armor.logs.periods import DAY
from armor.models.counts import END, UNKNOWN
from armor.models.tabular import Tabular

_DECISIVE = np.log(20_000)  # for each of the four checks, so one false alarm in 5,000 at most
_SHARES = 10.0 ** -np.arange(6)  # of the groups, in which the sides might differ


class Stationarity:
    """A side is 0 or 1, or −1 for a step that a split leaves out."""

    def __init__(self, log: Log, seen: Tabular) -> None:
        self.log, self.seen = log, seen

    @cached_property
    def logger_changed(self) -> bool:
        return self._choices.evidence(self._periods(), pooled=True) > _DECISIVE

    def veto(self, claims: Sequence[Claim], *, follows_logger: bool, memory: bool = True) -> None:
        """Refuse a log that shows an assumption to be false."""
        if follows_logger:
            self._check_logger()
        self._check_world([claim.view(self.log).reward for claim in claims], memory=memory)

    def _check_logger(self) -> None:
        """An amendment is tested on the logger's draws, so the state must explain them."""
        if self.logger_changed:
            problem = "The shares of the actions change along the log, within the same states."
        elif self._choices.evidence(self._histories()) > _DECISIVE:
            problem = "The logged actions depend on earlier steps, and not only on the state."
        else:
            return
        raise InputError(
            f"{problem} So there is no one logging policy to compare with.",
            "Give the policy to beat with --baseline. If the rows are merely sorted, name their "
            "times with --time; or add what the logger looked at to --state.",
            file=self.log.source.name,
        )

    def _check_world(self, rewards: Sequence[Floats], *, memory: bool) -> None:
        """Replay and the certificate stitch together steps from all along the log."""
        following = self.seen.following
        pair = self.seen.state * self.seen.actions + self.log.action
        moves = [_scrambled(following - UNKNOWN), (following == END) * 1.0]
        known = [np.where(following == UNKNOWN, np.nan, move) for move in moves]
        outcomes = _Matching(pair, [*rewards, *known], self._shuffled)
        if outcomes.evidence(self._periods(), pooled=not self.logger_changed) > _DECISIVE:
            along = "over time" if self.log.time is not None else "along the log"
            raise InputError(
                f"What follows the same state and action changes {along}, and --markov needs it "
                "to stay the same.",
                "Keep to a steady period with --where, add what changed to --state, or leave out "
                "--markov."
                + " If the rows are merely sorted, add --time."
                * (self.log.time is None),
                file=self.log.source.name,
            )
        if memory and outcomes.evidence(self._histories()) > _DECISIVE:
            raise InputError(
                "What follows a state and action depends on earlier steps too, so the state "
                "columns are not a Markov state.",
                "Add what is missing to --state, such as the step or the last action; or leave "
                "out --markov.",
                file=self.log.source.name,
            )

    @cached_property
    def _shuffled(self) -> Ints:
        """The steps, with their episodes in an order blind to what they hold."""
        order = np.argsort(mix(self.log.unit_id))
        lengths = self.log.lengths[order]
        shifts = self.log.offsets[order] - (np.cumsum(lengths) - lengths)
        return np.arange(self.log.steps) + np.repeat(shifts, lengths)

    @cached_property
    def _choices(self) -> "_Matching":
        action, usual = self.log.action, np.bincount(self.log.action).argmax()
        signals = [_scrambled(action), (action == usual) * 1.0]
        return _Matching(self.seen.state, signals, self._shuffled)

    def _periods(self) -> Iterator[Ints]:
        """Along the times if there are any, and else along the ids and the rows."""
        log, ids = self.log, np.arange(self.log.episodes)
        rows = log.origin[log.offsets[:-1]]
        time = log.time if log.when is None else log.when
        orders = [time] if time is not None else [ids, rows][: 2 - _is_sorted(rows)]
        returns = np.add.reduceat(log.reward, log.offsets[:-1])
        for order in orders:
            sequence = np.argsort(order, kind="stable")
            if time is None and np.ptp(returns) > 0 and _is_sorted(returns[sequence]):
                continue  # the export was sorted by its outcome, which says nothing about time
            place = np.searchsorted(order[sequence], order) / log.episodes
            yield (place >= 0.5)[log.episode] * 1
            yield (abs(place - 0.5) < 0.25)[log.episode] * 1
            yield (place >= 0.9)[log.episode] * 1
            yield ((place * 8).astype(np.int64) % 2)[log.episode]
        if log.when is not None and np.ptp(log.when) > 7 * DAY:  # the epoch was a Thursday
            yield ((log.when // DAY + 3) % 7 >= 5)[log.episode] * 1

    def _histories(self) -> Iterator[Ints]:
        log, later = self.log, self.log.step > 0
        if not later.any():
            return
        yield later * 1
        yield (log.step > np.median(log.step)) * 1
        usual = np.bincount(log.action).argmax()
        for before in (log.action == usual, _scrambled(self.seen.state) > 0.5):
            yield np.where(later, np.roll(before, 1), -1)


class _Matching:
    def __init__(self, group: Ints, signals: Sequence[Floats], order: Ints) -> None:
        small = np.uint16 if group.max() < 2**16 else np.int64  # which sorts far sooner
        self.order = order[np.argsort(group[order].astype(small), kind="stable")]
        self.offsets = offsets_of(np.bincount(group))
        self.signals = np.column_stack(signals).take(self.order, axis=0)

    def evidence(self, splits: Iterator[Ints], *, pooled: bool = False) -> float:
        """The log of the mean likelihood ratio. With `pooled`, a small common shift counts too."""
        found = []
        for split in splits:
            first, second, sizes = self._matched(split.astype(np.int8)[self.order])
            if len(first) == 0:
                continue
            gaps = self.signals.take(first, axis=0) - self.signals.take(second, axis=0)
            gaps[np.isnan(gaps)] = 0
            starts = (np.cumsum(sizes) - sizes)[sizes > 0]
            totals = (np.add.reduceat(each, starts).T for each in (gaps, gaps * gaps))
            for sums, squares in zip(*totals, strict=True):
                if not (varies := squares > 0).any():
                    continue
                each = _log_ratio(sums[varies] ** 2 / squares[varies], 0.75)
                ratio = np.exp(np.minimum(each, 500))
                found += np.log1p(_SHARES[:, None] * (ratio - 1)).sum(axis=1).tolist()
                # A logger that learns returns to what was lucky, which shifts each sum a little.
                shift = abs(sums.sum()) - (0 if pooled else np.sqrt(squares).sum())
                found += [_log_ratio(max(shift, 0) ** 2 / squares.sum(), 0.95)] * len(_SHARES)
        return float(logsumexp(found) - np.log(len(found))) if found else 0.0

    def _matched(self, side: NDArray[np.int8]) -> tuple[Ints, Ints, Ints]:
        """The first steps of each side in each group, as many as the smaller side has."""
        places = [np.flatnonzero(side == each) for each in (0, 1)]
        sizes = [np.diff(np.searchsorted(own, self.offsets)) for own in places]
        least = np.minimum(*sizes)
        first, second = (
            own[np.arange(least.sum()) + np.repeat(np.cumsum(size - least) - (size - least), least)]
            for own, size in zip(places, sizes, strict=True)
        )
        return first, second, least


def _log_ratio(square: Floats, breadth: float) -> Floats:
    """Of a normal with variance 1 / (1 − breadth) to the standard one."""
    return (breadth * square + np.log(1 - breadth)) / 2


def _scrambled(codes: Ints) -> Floats:
    """A number from 0 to 1 for each code."""
    return (mix(np.arange(codes.max() + 1, dtype=np.uint64)) / 2.0**64)[codes]


def _is_sorted(values: Floats | Ints) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())
