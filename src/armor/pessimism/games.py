"""One game, max over π of min over M of J_M(π) + ψ(M), and the solution concepts that it gives.

`policies` is a finite class, solved exactly; `mix` adds its mixtures. Without it the class is all
stationary Markov policies, and a solution says how far from the best it might be.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy
from numpy.typing import ArrayLike

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.models.mdp import MDP
from armor.pessimism.finite import Mixture, as_table
from armor.pessimism.markov_game import best_value, solve_markov
from armor.pessimism.spaces import VersionSpace

AnyPolicy: TypeAlias = ArrayLike | Mixture
PolicyClass: TypeAlias = Sequence[AnyPolicy] | None

_TIE = 1e-10


@dataclass(frozen=True, eq=False)
class Solution:
    policy: Floats | Mixture
    value: float  # exactly min over M of J_M(policy) + ψ(M)
    upper_bound: float  # no policy of the class does better
    worst_model: MDP

    @property
    def gap(self) -> float:
        return self.upper_bound - self.value


def maximin(
    space: VersionSpace,
    psi: ArrayLike = 0.0,
    *,
    policies: PolicyClass = None,
    mix: bool = False,
    incumbent: AnyPolicy | None = None,
) -> Solution:
    """`psi` has one number for each model. `incumbent` joins the class, and wins ties."""
    if np.shape(psi) not in ((), (len(space),)) or not np.isfinite(np.asarray(psi)).all():
        raise InputError("psi does not fit the models.", f"Give {len(space)} finite numbers.")
    offset = np.broadcast_to(np.asarray(psi, dtype=np.float64), len(space))
    members = [
        policy if isinstance(policy, Mixture) else as_table(policy, space.shape)
        for policy in [incumbent, *(() if policies is None else policies)]
        if policy is not None
    ]
    upper = -np.inf
    if policies is None and not mix:
        tables = [member for member in members if not isinstance(member, Mixture)]
        found, upper = solve_markov(space, offset, tables)
        members.append(found)
    elif policies is None or not members:
        raise InputError("There are no policies to choose from or to mix.", "List some.")

    payoff = np.array([space.values(member) for member in members]) + offset
    if mix:
        weights = _best_mixture(payoff)
        used = np.flatnonzero(weights)
        members.append(Mixture(tuple(members[place] for place in used), weights[used]))
        payoff = np.vstack([payoff, weights @ payoff])
    worst = payoff.min(axis=1)
    best = int(np.argmax(worst >= worst.max() - _TIE * np.abs(payoff - offset).max()))
    value = float(worst[best])
    return Solution(members[best], value, max(upper, value), space.models[payoff[best].argmin()])


def relative_pessimism(
    space: VersionSpace, baseline: AnyPolicy, *, policies: PolicyClass = None, mix: bool = False
) -> Solution:
    """ARMOR: the largest worst-case gain. The baseline joins the class, so it is 0 or more."""
    return maximin(space, -space.values(baseline), policies=policies, mix=mix, incumbent=baseline)


def absolute_pessimism(
    space: VersionSpace, *, policies: PolicyClass = None, mix: bool = False
) -> Solution:
    """The largest worst-case return."""
    return maximin(space, policies=policies, mix=mix)


def minimax_regret(
    space: VersionSpace, *, policies: PolicyClass = None, mix: bool = False
) -> Solution:
    """The least worst-case shortfall from each model's optimum. The value is minus that regret."""
    return maximin(space, -_optima(space, policies), policies=policies, mix=mix)


def optimum(model: MDP, *, policies: PolicyClass = None) -> Solution:
    return maximin(VersionSpace([model]), policies=policies)


def optimism(space: VersionSpace, *, policies: PolicyClass = None) -> Solution:
    """The largest best-case return."""
    return optimum(space.models[int(_optima(space, policies).argmax())], policies=policies)


def is_fixed_point(
    space: VersionSpace,
    policy: AnyPolicy,
    *,
    policies: PolicyClass = None,
    mix: bool = False,
    tolerance: float = 1e-6,
) -> bool | None:
    """Whether no policy of the class beats this one in every model (Definition 3).

    None means that a search over all Markov policies neither found one nor ruled one out.
    """
    solution = relative_pessimism(space, policy, policies=policies, mix=mix)
    if solution.value > tolerance:
        return False
    return True if solution.upper_bound <= tolerance else None


def _optima(space: VersionSpace, policies: PolicyClass) -> Floats:
    if policies is None:
        return np.array([best_value(model) for model in space.models])
    return np.max([space.values(policy) for policy in policies], axis=0, initial=-np.inf)


def _best_mixture(payoff: Floats) -> Floats:
    policies, models = payoff.shape
    scaled = (payoff - payoff.min()) / (np.ptp(payoff) or 1)
    weights = scipy.optimize.linprog(
        c=np.append(np.zeros(policies), -1),
        A_ub=np.column_stack([-scaled.T, np.ones(models)]),
        b_ub=np.zeros(models),
        A_eq=np.append(np.ones(policies), 0)[None],
        b_eq=[1],
    ).x[:-1]
    weights = np.where(weights > _TIE, weights, 0)
    return weights / weights.sum()
