"""A linear programme whose value no Markov policy within a box of probabilities can pass.

Each model has its own occupancy x(s, a). One policy for all would need x(s, a) = π(a | s)·y(s),
with y(s) the visits to s. McCormick's (1976) four inequalities stand in for that product.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from scipy import sparse

from armor.kernel.arrays import Floats
from armor.pessimism.spaces import VersionSpace

_MOST_VISITS = 1e6  # beyond this, some policy loops for ever
_MOST_ROUNDS = 100


class Relaxation:
    def __init__(self, space: VersionSpace, psi: Floats) -> None:
        self.models, self.moves, self.psi = space.models, space.dense_moves, psi
        states, actions = space.shape
        self.by_state = np.kron(np.eye(states), np.ones(actions))
        self.unit = max(max(np.abs(model.reward).max() for model in self.models), 1e-300)

    def solve(self, low: Floats, high: Floats) -> tuple[float, Floats, Floats]:
        """The bound, the programme's policy, and how far each probability is from being shared."""
        failed = np.inf, high, high
        if any(model.horizon for model in self.models):
            return failed
        fewest, most = (self._visits(low, high, sign) for sign in (-1, 1))
        if not most.max() < _MOST_VISITS:
            return failed
        count, (states, actions) = len(self.models), low.shape
        pairs = low.size

        # The variables are every model's x, then π, then the value.
        total = sparse.kron(sparse.eye_array(count * states), np.ones((actions, actions)))
        policy = sparse.kron(np.ones((count, 1)), sparse.eye_array(pairs))
        rewards = _diagonal([m.reward.reshape(1, -1) / self.unit for m in self.models])
        blocks, limits = [[-rewards, None, np.ones((count, 1))]], [self.psi / self.unit]
        corners = ((low, fewest, 1), (high, most, 1), (low, most, -1), (high, fewest, -1))
        for chance, visits, sign in corners:  # sign·(π − chance)·(y − visits) ≥ 0
            c, v = np.tile(chance.ravel(), count), np.repeat(visits.ravel(), actions)
            own = sparse.diags_array(c) @ total - sparse.eye_array(count * pairs)
            blocks.append([sign * own, sign * sparse.diags_array(v) @ policy, None])
            limits.append(sign * c * v)
        flows = [self.by_state - moves.reshape(pairs, states).T for moves in self.moves]
        bounds = np.tile([0, np.inf], ((count + 1) * pairs + 1, 1))
        bounds[-pairs - 1 :] = [*zip(low.ravel(), high.ravel(), strict=True), (-np.inf, np.inf)]
        result = scipy.optimize.linprog(
            c=np.append(np.zeros(len(bounds) - 1), -1),
            A_ub=sparse.block_array(blocks),
            b_ub=np.concatenate(limits),
            A_eq=_diagonal([*flows, np.pad(self.by_state, ((0, 0), (0, 1)))]),
            b_eq=np.concatenate([*(model.start for model in self.models), np.ones(states)]),
            bounds=bounds,
        )
        if not result.success:
            return failed
        parts = result.x[:-1].reshape(count + 1, states, actions)
        occupancy, shared = parts[:-1], parts[-1]
        strain = np.abs(occupancy - shared * occupancy.sum(axis=2, keepdims=True)).sum(axis=0)
        return float(result.x[-1] * self.unit), shared, strain + 1e-12

    def _visits(self, low: Floats, high: Floats, sign: int) -> Floats:
        """Models × states: the most visits (or with sign −1, the fewest), by policy iteration."""
        states = len(low)
        values = np.zeros((len(self.models), states, states))  # model, state counted, state
        spare = 1 - low.sum(axis=1, keepdims=True)
        for _ in range(_MOST_ROUNDS):
            order = np.argsort(-np.einsum("msan,mcn->mcsa", self.moves, values), kind="stable")
            room = np.take_along_axis((high - low)[None, None], order, axis=-1)
            extra = np.clip(spare - (room.cumsum(axis=-1) - room), 0, room)
            policy = low + np.take_along_axis(extra, order.argsort(), axis=-1)
            system = np.eye(states) * (1 + 1e-12) - np.einsum("mcsa,msan->mcsn", policy, self.moves)
            old, values = values, np.linalg.solve(system, sign * np.eye(states)[..., None])[..., 0]
            if np.allclose(values, old, rtol=1e-10, atol=1e-12):
                break
        starts = np.array([model.start for model in self.models])
        # The margin absorbs rounding, which could otherwise make the programme infeasible.
        return sign * (np.einsum("ms,mcs->mc", starts, values) + 1e-8)


def _diagonal(blocks: Sequence[Any]) -> Any:
    return sparse.block_diag(list(map(sparse.coo_array, blocks)))
