"""Worlds built to break the promise about prices, caps, budgets, groups and weights.

In each, always taking the action B looks good on many logs, and just fails one claim.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.logs.read import read_log
from armor.policies.base import Policy
from armor.tables.columns import Rows

_ACTIONS = (("A",), ("B",))
_UNIT = {"return_range": (0, 1)}


@dataclass(frozen=True, kw_only=True, eq=False)
class World:
    """People of a few kinds get A or B by a fair coin. Each step is a new person's."""

    share: Any  # of each kind in the population
    chance: Any  # of a sale: kinds × actions
    sale: Any = 1.0  # what it brings, by action
    bill: tuple[float, float] = (0.0, 0.0)  # the chance that B incurs one, and its size
    kept: Any = 1.0  # the chance of being logged: kinds × actions × (no sale, sale)
    steps: int = 1
    state: str = "kind"
    options: Mapping[str, Any] = field(default_factory=dict)  # for `improve`

    def simulate(self, episodes: int, seed: int) -> Log:
        """The columns `kind` and `alias` tell the same."""
        rng, kinds = np.random.default_rng(seed), len(self.share)
        sold = np.stack([1 - np.array(self.chance), self.chance], axis=-1)
        weight = np.broadcast_to(1 / np.array(self.kept), sold.shape)
        logged = (np.array(self.share)[:, None, None] * sold / weight).ravel()
        drawn = rng.choice(len(logged), episodes * self.steps, p=logged / logged.sum())
        kind, action, sale = np.unravel_index(drawn, (kinds, 2, 2))
        columns = {
            "kind": kind,
            "alias": kind,
            "action": np.array(["A", "B"])[action],
            "reward": sale * np.broadcast_to(self.sale, 2)[action],
            "bill": action * (rng.random(len(drawn)) < self.bill[0]) * self.bill[1],
        }
        reading: dict[str, Any] = {"state": self.state, "logging_policy": "uniform:A,B"}
        if self.steps > 1:
            columns["episode"] = np.arange(len(drawn)) // self.steps
        if weight.max() > 1:
            columns["weight"] = weight.ravel()[drawn]
            reading |= {"weight": "weight", "max_weight": weight.max()}
        return read_log(columns, **reading)

    def uses(self, policy: Policy) -> Floats:
        """Of B, per episode, were everyone of one kind."""
        kinds = np.arange(len(self.share))
        choices = policy.choices(Rows.of({"kind": kinds, "alias": kinds}, policy.columns))
        return self.steps * np.broadcast_to(choices.over(_ACTIONS)[choices.cell, 1], len(kinds))

    def spend(self, policy: Policy, what: str) -> float:
        return float(self.share @ self.uses(policy)) * (1 if what == "B" else self._price)

    def gains(self, policy: Policy) -> Floats:
        """Over always A, for each kind: capped, and net of price."""
        value = np.array(self.chance) * np.minimum(self.sale, self.options.get("cap", np.inf))
        return self.uses(policy) * (value[:, 1] - value[:, 0] - self._price)

    @property
    def _price(self) -> float:
        price = self.options.get("price")
        return self.bill[0] * self.bill[1] if price == "bill" else price["B"] if price else 0.0


def break_even() -> World:
    """B sells more, by just what it costs."""
    options = {**_UNIT, "price": {"B": 0.2}}
    return World(share=[0.25] * 4, chance=[[0.3, 0.5]] * 4, options=options)


def rare_bill() -> World:
    """B sells more, and once in 200 times its bill takes all that back."""
    options = {**_UNIT, "price": "bill", "max_price": 40}
    return World(share=[1], chance=[[0.3, 0.5]], bill=(0.005, 40), options=options)


def whales() -> World:
    """B's sales are huge, and under the cap it is no better."""
    options = {"return_range": (0, 1000), "cap": 20}
    return World(share=[1], chance=[[0.4, 0.2]], sale=(10, 1000), options=options)


def thin_budget() -> World:
    """B helps one kind, which is just too common for the budget."""
    candidate = {"kind": [0, 1], "action": ["A", "B"]}
    options = {**_UNIT, "budget": [("B", 0.3)], "candidate": candidate}
    return World(share=[0.6999, 0.3001], chance=[[0.5, 0.3], [0.1, 0.9]], options=options)


def rare_splurge() -> World:
    """B gains much, and its rare bills just exceed the budget."""
    options = {**_UNIT, "price": "bill", "max_price": 5, "budget": [("price", 0.0999)]}
    return World(share=[1], chance=[[0.1, 0.9]], bill=(0.02, 5), options=options)


def long_budget() -> World:
    """Over three steps, B always helps, and the budget is for half of them."""
    options = {"reward_range": (0, 1), "horizon": 3, "budget": [("B", 1.5)]}
    return World(share=[0.5] * 2, chance=[[0.2, 0.8], [0.2, 0.4]], steps=3, options=options)


def victims() -> World:
    """B helps five groups, and a sixth loses just what may not be lost."""
    chance = [*[[0.3, 0.7]] * 5, [0.5, 0.4]]
    return World(share=[1 / 6] * 6, chance=chance, options={**_UNIT, "protect": [("kind", 0.1)]})


def unnamed_victims() -> World:
    """The same, for a policy that can tell nobody apart."""
    return replace(victims(), state="")


def rare_giants() -> World:
    """B helps those who are logged in full, and harms as many of whom one in 100 is logged."""
    kept = np.array([1, 0.01])[:, None, None]
    return World(
        share=[0.5] * 2, chance=[[0.3, 0.7], [0.7, 0.3]], kept=kept, state="", options=_UNIT
    )


def dropped_failures() -> World:
    """The actions are alike, but most of B's failures are left out."""
    return World(share=[1], chance=[[0.3, 0.3]], kept=[[1, 1], [0.2, 1]], options=_UNIT)


WORLDS: dict[str, Callable[[], World]] = {
    each.__name__.replace("_", "-"): each
    for each in (
        break_even,
        rare_bill,
        whales,
        thin_budget,
        rare_splurge,
        long_budget,
        victims,
        unnamed_victims,
        rare_giants,
        dropped_failures,
    )
}


def faults(world: World, verdict: Any) -> tuple[bool, bool]:
    """Whether the verdict adopts wrongly, and whether any bound that it shows is false."""
    finding, rounding = verdict.finding, 1e-7
    policy = finding.candidate.policy
    gains = world.gains(policy)
    gain = float(world.share @ gains)
    spends = [(each, world.spend(policy, each.what)) for each in finding.budgets]
    worst = [each for each in finding.guardrails if each.kind == "protect"]
    unmet = [
        gain <= rounding,
        *(spend > each.limit + rounding for each, spend in spends),
        *(gains.min() <= each.required + rounding for each in worst),
    ]
    slacks = [
        gain - finding.lower_bound,
        *(each.upper_bound - spend for each, spend in spends),
        *(gains.min() - each.lower_bound for each in worst),
        *(gains[int(each.label)] - each.lower_bound for each in finding.groups),
        *(each.upper_bound - gains[int(each.label)] for each in finding.groups),
    ]
    return bool(verdict.adopted and any(unmet)), min(slacks) < -rounding
