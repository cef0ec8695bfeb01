"""A policy that defers, laid over a running system whose probabilities are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.policies.amendment import needs_proposal
from armor.policies.base import DEFER, Policy
from armor.policies.columns import ActionColumnPolicy
from armor.policies.scope import ScopedPolicy
from armor.tables.columns import Rows
from armor.tables.labels import Key


@dataclass(frozen=True, kw_only=True, eq=False)
class LayeredPolicy(Policy):
    """Acts as `override` does, and leaves what that defers to the fallback."""

    override: Policy

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        choices = self.override.choices(rows)
        return choices.cell, choices.table[:, self._acting]

    def own_row(self, row: Mapping[str, Any]) -> Floats:
        return self.override.row_choices(row)[self._acting]

    @cached_property
    def _acting(self) -> Ints:
        return np.flatnonzero([key != DEFER for key in self.override.keys])

    def is_sound(self) -> bool:
        acting = tuple(key for key in self.override.keys if key != DEFER)
        return (self.own_keys, self.own_columns) == (acting, self.override.columns)


def laid_over(policy: Policy, system: Policy) -> Policy:
    """`policy`, with `system` deciding wherever it defers, and proposing wherever it amends."""
    acting = tuple(key for key in policy.keys if key != DEFER)
    if acting == policy.keys:
        return policy
    if not acting:
        return system
    if isinstance(policy, ScopedPolicy):
        outside = policy.fallback and laid_over(policy.fallback, system)
        return policy.around(laid_over(policy.inside, system), outside)
    if needs_proposal(policy) and policy.fallback and DEFER not in policy.own_keys:
        return replace(policy, fallback=laid_over(policy.fallback, system))
    return LayeredPolicy(
        action_columns=policy.action_columns,
        own_keys=acting,
        own_columns=policy.columns,
        override=policy,
        fallback=system,
        remark=policy.remark,
        chosen_by=policy.chosen_by,
    )


def proposal_columns(action_columns: Sequence[str]) -> tuple[str, ...]:
    """Where a log keeps the running system's own action, beside the one that was taken."""
    return tuple(f"proposed_{name}" for name in action_columns)


def proposer(action_columns: Sequence[str], keys: Sequence[Key]) -> Policy:
    """The running system, as the proposals that it made. `keys` are all that it proposed."""
    return ActionColumnPolicy(
        action_columns=tuple(action_columns),
        own_keys=tuple(keys),
        own_columns=proposal_columns(action_columns),
    )
