"""A sparse tabular model, and exact planning in it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from armor.kernel.arrays import Floats

_DENSE_UP_TO = 1000  # states; beyond this, sweeps beat a factorisation
_KRYLOV_FROM = 250  # states
_LEAK = 1e-12  # keeps the system solvable when an undiscounted policy can loop for ever
_MOST_SWEEPS = 20_000


@dataclass(frozen=True, kw_only=True, eq=False)
class MDP:
    """States and actions are numbers here, and a policy is an array of states × actions."""

    transition: sparse.csr_array  # row s·A + a; what a row lacks of 1 is the chance of ending
    reward: Floats  # states × actions, the mean
    start: Floats
    gamma: float = 1.0
    horizon: int | None = None
    rough: bool = False  # values and visits need be right to only about four digits

    @property
    def shape(self) -> tuple[int, int]:
        states, actions = self.reward.shape
        return states, actions

    def backup(self, values: Floats) -> Floats:
        """Action values, given the values of the next states."""
        return self.reward + self.gamma * (self.transition @ values).reshape(self.shape)

    def chain(self, policy: Floats) -> sparse.csr_array:
        """The discounted state-to-state matrix under a policy."""
        states, actions = self.shape
        pairs = np.arange(states * actions)
        chooser = sparse.csr_array((policy.ravel(), pairs, np.arange(states + 1) * actions))
        return self.gamma * (chooser @ self.transition)

    def state_values(self, policy: Floats) -> Floats:
        def ahead(values: Floats) -> Floats:
            return np.einsum("sa,sa->s", policy, (self.transition @ values).reshape(self.shape))

        reward = (policy * self.reward).sum(axis=1)
        found = self._iterated(ahead, reward)
        return self._total(self.chain(policy), reward) if found is None else found

    def value(self, policy: Floats) -> float:
        return float(self.start @ self.state_values(policy))

    def visits(self, policy: Floats) -> Floats:
        """The expected discounted number of visits to each state, not normalised."""
        inflow = self.transition.T
        found = self._iterated(lambda seen: inflow @ (seen[:, None] * policy).ravel(), self.start)
        return self._total(self.chain(policy).T, self.start) if found is None else found

    def occupancy(self, policy: Floats) -> Floats:
        return self.visits(policy)[:, None] * policy

    def stages(self, policy: Floats) -> list[tuple[Floats, Floats]]:
        """For each step, the discounted chance of each state and the values of the step after.

        Without a horizon all steps have the same values, so they form one stage.
        """
        if self.horizon is None:
            return [(self.visits(policy), self.state_values(policy))]
        chain, reward = self.chain(policy), (policy * self.reward).sum(axis=1)
        visiting, values = [self.start], [np.zeros(len(reward))]
        for _ in range(self.horizon - 1):
            visiting.append(chain.T @ visiting[-1])
            values.append(reward + chain @ values[-1])
        return list(zip(visiting, values[::-1], strict=True))

    def action_values(self, policy: Floats) -> Floats:
        """With a horizon, their mean over the steps at which the policy is in each state."""
        if self.horizon is None:
            return self.backup(self.state_values(policy))
        stages = [(visiting[:, None] + _LEAK, values) for visiting, values in self.stages(policy)]
        total = sum(weight * self.backup(values) for weight, values in stages)
        return total / np.sum([weight for weight, _ in stages], axis=0)

    def optimal_q(self) -> Floats:
        """The best action values; with a horizon, those of the first step."""
        q = self.reward
        for _ in range(self.horizon - 1 if self.horizon else _MOST_SWEEPS):
            q, previous = self.backup(q.max(axis=1)), q
            if _settled(q, previous):
                break
        return q

    def _iterated(self, step: Callable[[Floats], Floats], first: Floats) -> Floats | None:
        """A rough solution of x = first + γ·step(x), where that is the quickest way."""
        if not self.rough or self.horizon or (size := len(first)) < _KRYLOV_FROM:
            return None
        from scipy.sparse.linalg import LinearOperator, gmres

        system = LinearOperator((size, size), lambda x: x - self.gamma * step(x), dtype=np.float64)
        found, failed = gmres(system, first, rtol=1e-5, restart=30, maxiter=4)
        return None if failed else found

    def _total(self, matrix: sparse.sparray, first: Floats) -> Floats:
        """first + matrix·first + matrix²·first + …, up to the horizon."""
        if self.horizon is None and len(first) <= _DENSE_UP_TO:
            return np.linalg.solve(np.eye(len(first)) * (1 + _LEAK) - matrix.toarray(), first)
        total = first
        for _ in range(self.horizon - 1 if self.horizon else _MOST_SWEEPS):
            total, previous = first + matrix @ total, total
            if _settled(total, previous):
                break
        return total


def greedy(q: Floats) -> Floats:
    return np.eye(q.shape[1])[q.argmax(axis=1)]


def _settled(new: Floats, old: Floats) -> bool:
    return bool(np.abs(new - old).max() <= 1e-13 * np.abs(new).max())
