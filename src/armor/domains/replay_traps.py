"""Markov worlds built to fool replay. In each, no policy of the state gains anything.

A state's row holds the outcomes of the actions "usual" and "bold": a chance, a next state and a
reward for each.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from armor.domains.domain import Domain, Outcomes, numbered_states
from armor.models.counts import END

_Fate: TypeAlias = Sequence[tuple[float, int, float]]
_WAIT = 6  # steps


def starved_queues() -> Domain:
    """Bold wins at once, or leads to one of many rare states and loses there."""
    lost = [(1.0, END, 0.0)]
    bold = [(0.5, END, 1.0), *((0.5 / 40, state, 0.0) for state in range(1, 41))]
    fates = [([(0.5, END, 1.0), (0.5, END, 0.0)], bold), *[(lost, lost)] * 40]
    return _domain("starved-queues", fates, 0.2, return_range=(0, 1))


def slow_losses() -> Domain:
    """Bold wins quickly and loses slowly, and the usual action does the reverse."""
    winning, losing = ([(1 - 1 / _WAIT, 1 + r, 0.0), (1 / _WAIT, END, 1.0 - r)] for r in (0, 1))
    first = [(0.5, 1, 0.0), (0.5, END, 0.0)], [(0.5, END, 1.0), (0.5, 2, 0.0)]
    fates = [first, (winning, winning), (losing, losing)]
    return _domain("slow-losses", fates, 0.3, return_range=(0, 1))


def rare_ruin() -> Domain:
    """Bold earns a little each time, and once in 100 times leads to a state that takes it back."""
    ruin = [(1.0, END, -99.0)]
    fates = [([(1.0, END, 0.0)], [(0.99, END, 1.0), (0.01, 1, 0.0)]), (ruin, ruin)]
    return _domain("rare-ruin", fates, 0.3, return_range=(-99, 1))


def time_limit() -> Domain:
    """Bold borrows 1, and owes 1.5 a step later. Of three loans, the last never falls due."""
    due, idle = [(1.0, 0, -1.5)], [(1.0, 0, 0.0)]
    fates = [([(1.0, 2, 0.0)], [(1.0, 1, 1.0)]), (due, due), (idle, idle)]
    return _domain("time-limit", fates, 0.3, horizon=5, reward_range=(-1.5, 1))


def _domain(name: str, fates: Sequence[Sequence[_Fate]], bold: float, **declared: Any) -> Domain:
    rows = (fate for row in fates for fate in row)
    return Domain(
        name=name,
        outcomes=Outcomes.listed((pair, *each) for pair, fate in enumerate(rows) for each in fate),
        start=np.eye(1, len(fates))[0],
        observed=numbered_states(len(fates)),
        actions=("usual", "bold"),
        logging=np.tile([1 - bold, bold], (len(fates), 1)),
        **declared,
    )


REPLAY_TRAPS: dict[str, Callable[[], Domain]] = {
    "starved-queues": starved_queues,
    "slow-losses": slow_losses,
    "rare-ruin": rare_ruin,
    "time-limit": time_limit,
}
