"""Steering any search by weights, budgets and protected groups. It affects only power.

Budgets and groups are the rows of a linear programme over mixtures of policies. Its dual prices
tell the search what to look for next (column generation; Dantzig and Wolfe, 1960).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from armor.inference.budgets import Budget
from armor.inference.finding import Candidate
from armor.inference.tuning import FittedTest
from armor.kernel.arrays import Floats
from armor.logs.population import shares_of
from armor.policies.base import DEFER, Policy
from armor.search.choose import FitTests, propose
from armor.search.greedy import Greedy, greedy_for
from armor.search.limits import Limits
from armor.search.mixtures import mixture
from armor.search.task import Proposal, Search, Task, proposals_of

_QUICK_ROUNDS, _SLOW_ROUNDS = 12, 4  # a slow one fits the search again
_CONVERGED = 0.003  # of the gain
_ALMOST = 0.985  # of a mixture's gain, for one policy to be preferred
_FORBIDDING = 300  # times the largest gain: the price of exceeding a limit by its own size

Gate = Callable[[Policy], Policy]


class _Option(NamedTuple):
    policy: Policy
    gain: float
    excess: Floats  # over each limit, as the test will see it; below 0 is safe


def steered(
    task: Task,
    searches: Mapping[str, Search],
    tests: Sequence[FittedTest],
    fit: FitTests,
    explore: float,
) -> list[Candidate]:
    """As `propose`, which weighs the reward and the guardrails. `fit` makes only their tests."""
    plain = [test for test in tests if test.claim.kind == "guardrail"]
    if len(plain) < len(tests):
        limits = Limits(task, tests, explore)
        searches = {k: Steering(own, k, limits, plain[0]) for k, own in searches.items()}
    elif task.log.weight is not None:
        searches = {name: partial(_weighted, own) for name, own in searches.items()}
    return propose(task, searches, plain, fit)


def _weighted(search: Search, task: Task) -> list[Proposal]:
    return proposals_of(search, reshaped(task, np.ones(task.log.episodes)))


def reshaped(task: Task, emphasis: Floats, costs: Floats | float = 0.0) -> Task:
    """The task in which each episode counts by its weight and `emphasis`, and steps cost more.

    Returns are centred first, or the weights would add the noise of their whole size.
    """
    log, shares = task.log, shares_of(task.log)
    scale, reward = emphasis * shares / (shares.mean() or 1), log.reward - costs
    if np.ptp(scale) > 0:
        first = log.offsets[:-1]
        reward[first] -= task.forecast.to_go(log)[first] - np.sum(costs) / log.episodes
        reward *= scale[log.episode]
    return replace(task, log=replace(log, reward=reward, weight=None), more=None)


@dataclass(frozen=True, eq=False)
class Steering:
    """A search whose proposals keep within the limits."""

    search: Search
    name: str
    limits: Limits
    reward: FittedTest

    def __call__(self, task: Task) -> list[Proposal]:
        limits = self.limits
        quick = limits.are_direct and task.log.weight is None
        greedy = greedy_for(self.name, task) if quick else None
        if greedy:
            boldest = greedy.policy(np.zeros(len(greedy.keys)))
            gate = limits.gate(boldest)
            if limits.excess(gate(boldest)).max() > 0:
                oracle = partial(self._greedy, greedy, gate)
                return self._solved(oracle, gate, _QUICK_ROUNDS) or [Proposal(boldest)]
        found = (_weighted if task.log.weight is not None else proposals_of)(self.search, task)
        gated = [replace(each, policy=limits.gate(each.policy)(each.policy)) for each in found]
        safe = [each for each in gated if limits.excess(each.policy).max(initial=0) <= 0]
        if safe and safe[-1] is gated[-1]:
            return safe
        if not found and limits.excess(task.baseline).max(initial=0) <= 0:
            return []
        gate = limits.gate(found[-1].policy if found else task.baseline)
        oracle = partial(self._refitted, task, found, gate)
        return self._solved(oracle, gate, _SLOW_ROUNDS) or safe or gated

    def _greedy(self, greedy: Greedy, gate: Gate, prices: Floats) -> list[_Option]:
        costs = sum(
            price / budget.limit * budget.prices.over(greedy.keys)
            for price, budget in zip(prices, self.limits.budgets, strict=True)
            if budget.prices
        )
        policy = greedy.policy(np.asarray(costs))
        return [_Option(policy, greedy.gain(gate(policy)), self.limits.excess(gate(policy)))]

    def _refitted(
        self, task: Task, found: Sequence[Proposal], gate: Gate, prices: Floats
    ) -> list[_Option]:
        if prices.any():
            found = proposals_of(self.search, reshaped(task, *self.limits.shaping(task, prices)))
        return [
            _Option(
                each.policy, self._gain(gate(each.policy)), self.limits.excess(gate(each.policy))
            )
            for each in found[::-2]
        ]

    def _gain(self, policy: Policy) -> float:
        """Less an error, since the test must show it."""
        own, usual = map(self.reward.preview, (policy, self.reward.claim.baseline))
        return (
            own.gain - usual.gain * (self.reward.claim.benchmark is not None) - own.standard_error
        )

    def _solved(
        self, oracle: Callable[[Floats], list[_Option]], gate: Gate, rounds: int
    ) -> list[Proposal]:
        baseline = self.reward.claim.baseline
        options = [_Option(baseline, 0.0, self.limits.excess(baseline))]
        prices, shares = np.zeros(len(options[0].excess)), np.ones(1)
        for _ in range(rounds + len(prices) * (rounds == _QUICK_ROUNDS)):
            worth = max(each.gain - prices @ each.excess for each in options)
            options += (new := oracle(prices))
            better = max((each.gain - prices @ each.excess for each in new), default=worth) - worth
            tried, (shares, prices) = prices.any(), _programme(options)
            if not prices.any() or (tried and better <= _CONVERGED * abs(_total(options, shares))):
                break
        gain = _total(options, shares)
        alone = max(options, key=lambda each: (each.excess.max() <= 0, each.gain))
        suffices = alone.excess.max() <= 0 and alone.gain >= gain - (1 - _ALMOST) * abs(gain)
        if suffices or not self.limits.task.log.actions:  # continuous rules are never mixed
            policy = alone.policy
        else:
            policy = self._mixed(options, shares, gate)
        return [] if policy is baseline else [Proposal(gate(policy), gain)]

    def _mixed(self, options: Sequence[_Option], shares: Floats, gate: Gate) -> Policy:
        """Mixing is linear only in one step, and where no part defers; so it is checked."""
        used = [
            (options[k].policy, float(shares[k])) for k in range(len(shares)) if shares[k] > 1e-6
        ]
        policy, total = used[0]
        for other, share in used[1:]:
            policy, total = mixture(other, policy, share / (total + share)), total + share
        safest = min(options, key=lambda each: each.excess.max())
        for _ in range(3):
            over, room = self.limits.excess(gate(policy)).max(), -safest.excess.max()
            if over <= 1e-6 or room <= 0:
                break
            kept = room / (room + 1.1 * over)
            if safest is options[0] or DEFER in safest.policy.keys:
                policy = mixture(policy, safest.policy, kept)
            else:
                policy = mixture(safest.policy, policy, 1 - kept)
        return policy


def _total(options: Sequence[_Option], shares: Floats) -> float:
    return float(shares @ [each.gain for each in options])


def _programme(options: Sequence[_Option]) -> tuple[Floats, Floats]:
    """The best shares of these options, and each limit's price."""
    from scipy.optimize import linprog

    gains, excess = np.array([o.gain for o in options]), np.array([o.excess for o in options]).T
    scale, rows = np.abs(gains).max() or 1.0, len(excess)
    solved = linprog(
        np.concatenate([-gains / scale, np.full(rows, _FORBIDDING)]),
        A_ub=np.hstack([excess, -np.eye(rows)]),
        b_ub=np.zeros(rows),
        A_eq=[[1] * len(options) + [0] * rows],
        b_eq=[1],
    )
    return solved.x[: len(options)], np.maximum(-solved.ineqlin.marginals, 0) * scale


def affordable(found: Sequence[Candidate], tests: Sequence[FittedTest]) -> list[Candidate]:
    """Without those that plainly overspend, which would waste their share of δ."""
    budgets = [test for test in tests if isinstance(test.claim, Budget)]

    def may_pass(test: FittedTest, policy: Policy) -> bool:
        evidence = test.preview(policy)
        return evidence.gain + 2 * evidence.standard_error > test.claim.required

    return [each for each in found if all(may_pass(test, each.policy) for test in budgets)]
