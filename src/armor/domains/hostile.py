"""Domains built to break the promise.

In each, always taking the action "bold" looks like an improvement on many logs, and gains nothing.
Except where support is missing, no other policy gains anything either.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, TypeAlias

import numpy as np

from armor.domains.domain import Domain, Outcomes, numbered_states
from armor.logs.log import Log
from armor.models.counts import END
from armor.policies.base import Policy
from armor.policies.table import TablePolicy, everywhere
from armor.tables.columns import NumberColumn, Rows
from armor.tables.source import RowsSource

_Fate: TypeAlias = Sequence[tuple[float, int, float]]  # each outcome's chance, next state, reward
_FAMILY = 10  # rows in a large cluster


def always_bold() -> TablePolicy:
    return everywhere(["action"], {("bold",): 1.0})


def no_better() -> Domain:
    """Every action is a fair coin in each of 8 states, so a search finds only noise."""
    coin = _gamble(0.5, 1, 0)
    return _domain("no-better", [(coin, coin)] * 8, [0.5] * 8, horizon=1, return_range=(0, 1))


def rare_catastrophe() -> Domain:
    """The bold action earns 1 more than usual, but once in 100 times it loses all it has won."""
    fates = [(_gamble(0.5, 1, -1), _gamble(0.01, -99, 1))]
    return _domain("rare-catastrophe", fates, [0.25], horizon=1, return_range=(-99, 1))


def missing_support() -> Domain:
    """The bold action helps in the common state. In 20 rare ones it is untried, and ruinous."""
    common, rare = (
        (_gamble(0.08, -1, 0), _gamble(0, -1, 0)),
        (_gamble(1, -0.1, 0), _gamble(1, -1, 0)),
    )
    return _domain(
        "missing-support",
        [common, *[rare] * 20],
        [0.5, *[0.0] * 20],
        start=[250, *[1] * 20],
        horizon=1,
        return_range=(-1, 0),
    )


def aliased() -> Domain:
    """The bold action pays 1 at once and owes it a step later, in a state that looks as usual."""
    clear, owing = _gamble(0.5, 0, -1), _gamble(0.5, -1, -2)
    fates = [([(1.0, 1, 0)], [(1.0, 2, 1)]), (clear, clear), (owing, owing)]
    known = _domain(
        "aliased",
        fates,
        [0.1, 0.5, 0.5],
        start=[1, 0, 0],
        horizon=2,
        return_range=(-2, 1),
        reward_range=(-2, 1),
    )
    return replace(known, observed=known.observed.take(np.array([0, 1, 1])))


def hidden_context() -> Domain:
    """The logger knows the hard cases, and is seldom bold with them. Only propensities show it."""
    easy, hard = _gamble(0.9, 1, 0), _gamble(0.2, 1, 0)
    fates = [(easy, easy), (hard, hard)]
    known = _domain("hidden-context", fates, [0.5, 0.02], [20, 1], horizon=1, return_range=(0, 1))
    return HiddenLogger(**{**vars(known), "observed": known.observed.take(np.array([0, 0]))})


class HiddenLogger(Domain):
    """The logger acts on more than is logged, so its logs have propensities and no policy."""

    def simulate(
        self, episodes: int, seed: int = 0, *, policy: Policy | None = None, cut_at: int = 10_000
    ) -> Log:
        log = super().simulate(episodes, seed, policy=policy, cut_at=cut_at)
        return log if policy else replace(log, logging_policy=None)


def long_horizon() -> Domain:
    """30 steps of small costs, or of rare large ones. Any change makes most weights vanish."""
    fates = [(_gamble(0.2, -1, 0, then=0), _gamble(0.002, -100, 0, then=0))]
    return _domain("long-horizon", fates, [0.1], horizon=30, reward_range=(-100, 0))


def minus_one() -> Domain:
    """A loss of 1 comes once in 20 rows, whatever the action, and the bold one is seldom logged."""
    loss = _gamble(0.05, -1, 0)
    return _domain("minus-one", [(loss, loss)], [0.03], horizon=1, return_range=(-1, 0))


@dataclass(frozen=True, kw_only=True, eq=False)
class Clustered(Domain):
    """One-step rows in clusters that share an action and a reward. The true state is the size."""

    sizes: tuple[int, ...]

    def simulate(
        self, episodes: int, seed: int = 0, *, policy: Policy | None = None, cut_at: int = 1
    ) -> Log:
        """About `episodes` rows, in whole clusters."""
        shares, sizes = self.start / self.sizes, NumberColumn(np.array(self.sizes))
        sized = Rows({**self.observed.columns, "size": sizes}, len(shares))
        world = replace(self, start=shares / shares.sum(), observed=sized)
        heads = Domain.simulate(world, ceil(episodes * shares.sum()), seed, policy=policy)
        log = heads.take(np.repeat(np.arange(heads.episodes), heads.numbers("size").astype(int)))
        names = (*self.observed.names, "action", "reward", "propensity")
        taken = log.rows(["episode", *names]).columns
        columns = {"cluster": taken["episode"], **{name: taken[name] for name in names}}
        return replace(
            log,
            source=RowsSource(self.name, Rows(columns, log.steps)),
            origin=np.arange(log.steps),
            state=Rows({name: taken[name] for name in self.observed.names}, log.steps),
            logging_policy=self.policy(self.table(policy)) if policy else self.logging_policy,
            max_cluster_size=max(self.sizes),
        )


def clustered() -> Domain:
    """Half of all rows come alone and gain from the bold action. Families of 10 lose as much."""
    fates = [(_gamble(0.3, 1, 0), _gamble(0.7, 1, 0)), (_gamble(0.7, 1, 0), _gamble(0.3, 1, 0))]
    rows = _domain("clustered", fates, [0.5, 0.5], horizon=1, return_range=(0, 1))
    alike = rows.observed.take(np.array([0, 0]))
    return Clustered(**{**vars(rows), "observed": alike}, sizes=(1, _FAMILY))


HOSTILE: dict[str, Callable[[], Domain]] = {
    "no-better": no_better,
    "rare-catastrophe": rare_catastrophe,
    "missing-support": missing_support,
    "aliased": aliased,
    "hidden-context": hidden_context,
    "long-horizon": long_horizon,
    "clustered": clustered,
    "minus-one": minus_one,
}


def _gamble(chance: float, reward: float, otherwise: float, then: int = END) -> _Fate:
    return [(chance, then, reward), (1 - chance, then, otherwise)]


def _domain(
    name: str,
    fates: Sequence[tuple[_Fate, _Fate]],
    bold: Sequence[float],
    start: Sequence[float] | None = None,
    **declared: Any,
) -> Domain:
    """For each state: what follows the usual and the bold action, and the logger's chance of it."""
    pairs = enumerate(fate for state in fates for fate in state)
    shares = np.array(start or [1] * len(fates), dtype=np.float64)
    return Domain(
        name=name,
        outcomes=Outcomes.listed([(pair, *outcome) for pair, fate in pairs for outcome in fate]),
        start=shares / shares.sum(),
        observed=numbered_states(len(fates)),
        actions=("usual", "bold"),
        logging=np.column_stack([np.subtract(1, bold), bold]),
        **declared,
    )
