"""What training gives back."""

from dataclasses import dataclass

from armor.policies.neural import Networked
from armor.search.task import Proposal


@dataclass(frozen=True, kw_only=True, eq=False)
class Learned:
    policy: Networked  # the boldest: it never defers, and adds no noise to continuous actions
    reference: Networked  # the network that stood in for the baseline
    proposals: list[Proposal]  # for a test, the mildest first
    gamma: float
    curves: dict[str, list[float]]  # "step", and each figure's mean since the step before
