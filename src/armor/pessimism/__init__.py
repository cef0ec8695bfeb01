"""ARMOR (Xie, Bhardwaj, Jiang and Cheng, 2022) for study: see docs/armor.md.

A finite class of models gives a `VersionSpace`, and `maximin` solves games over it. The class of
all tabular models gives a `ConfidenceSet`, which bounds gains, and an `Adversary`, which attacks.
"""

from armor.logs.question import Question
from armor.models.counts import END
from armor.pessimism.adversary import Adversary
from armor.pessimism.confidence import ConfidenceSet
from armor.pessimism.finite import Mixture, Transitions, deterministic_policies, model, sample
from armor.pessimism.games import (
    Solution,
    absolute_pessimism,
    is_fixed_point,
    maximin,
    minimax_regret,
    optimism,
    optimum,
    relative_pessimism,
)
from armor.pessimism.spaces import VersionSpace, score, threshold, version_space
from armor.pessimism.theory import (
    accuracy_bound,
    concentrability,
    model_error,
    regret_bound,
    simulation_bound,
)

__all__ = [
    "END",
    "Adversary",
    "ConfidenceSet",
    "Mixture",
    "Question",
    "Solution",
    "Transitions",
    "VersionSpace",
    "absolute_pessimism",
    "accuracy_bound",
    "concentrability",
    "deterministic_policies",
    "is_fixed_point",
    "maximin",
    "minimax_regret",
    "model",
    "model_error",
    "optimism",
    "optimum",
    "regret_bound",
    "relative_pessimism",
    "sample",
    "score",
    "simulation_bound",
    "threshold",
    "version_space",
]
