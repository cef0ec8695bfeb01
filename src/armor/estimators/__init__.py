"""From a log and a policy to per-episode scores or an estimate."""

from armor.estimators.importance import ordinary, per_decision, weighted, weighted_per_decision
from armor.estimators.trace import Trace, UndefinedError

__all__ = [
    "Trace",
    "UndefinedError",
    "ordinary",
    "per_decision",
    "weighted",
    "weighted_per_decision",
]
