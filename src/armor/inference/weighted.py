"""--weight: the population's gain is E[u·score] / E[u], for an episode's weight u.

With u over its declared largest value, u·score keeps the score's floor, so the same bet bounds the
numerator. Its sign decides. The denominator only sets the scale, and gets a small part of δ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from armor.kernel.arrays import Floats
from armor.kernel.betting import betting_lower_bound, drifting_lower_bound
from armor.kernel.blocks import CompressedScores
from armor.kernel.scores import Paired
from armor.logs.log import Log
from armor.logs.population import shares_of

_SCALE_SHARE = 0.05  # of δ


@dataclass(frozen=True, eq=False, kw_only=True)
class _Weighed(Paired):
    share: Floats  # in [0, 1]

    def scores(self, cap: float) -> Floats:
        return super().scores(cap) * self.share


def weighed(paired: Paired, log: Log) -> Paired:
    return paired if log.weight is None else _Weighed(**vars(paired), share=shares_of(log))


def per_weight_bound(
    per_slot: Callable[[float], float], shares: CompressedScores, drifting: bool, delta: float
) -> float:
    """A gain is least over a large mean weight, and a loss worst over a small one."""
    bound = per_slot(delta * (1 - _SCALE_SHARE))
    signed, floor = (-shares, -1.0) if bound >= 0 else (shares, 0.0)
    bet = (
        partial(drifting_lower_bound, spread=0.3, aim=floor + 0.5)
        if drifting
        else partial(betting_lower_bound, mean_range=(floor, floor + 1))
    )
    return bound / max(abs(bet(signed, floor=floor, delta=delta * _SCALE_SHARE)), 1e-300)
