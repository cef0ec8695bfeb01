"""From scores to confidence bounds on their mean. Knows nothing of RL."""

from armor.bounds.anytime import running_lower_bound
from armor.bounds.method import Method
from armor.bounds.registry import BOUNDS, named

__all__ = ["BOUNDS", "Method", "named", "running_lower_bound"]
