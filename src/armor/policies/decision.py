"""One drawn action, and the propensity to log beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import SystemRandom
from typing import Any

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.tables.labels import folded

DEFERRED = "(defer)"  # the action "let the running system decide"
DEFER_COLUMN = f"p_{DEFERRED}"
SYSTEM_COLUMN = "system_propensity"  # the running system's own chance of the action taken

# Unlike a seeded generator, it cannot repeat after a fork, a restart or a call to `random.seed`.
fresh_uniform = SystemRandom().random


@dataclass(frozen=True, slots=True)
class Decision:
    """Take `action`, and log `propensity`.

    Where the policy may defer, `propensity` is None, because the running system could have chosen
    the same action: log `propensity_with(...)`.
    """

    action: Any
    propensity: float | None
    probabilities: Mapping[Any, float]  # of every action, "(defer)" included
    held_out: bool = False
    next_held_out_chance: float | None = None  # for the next step of an episode with a holdout

    @property
    def deferred(self) -> bool:
        return bool(self.action == DEFERRED)

    def propensity_with(self, taken: Any, system_probability: float) -> float:
        """The propensity of the action taken, given the running system's own chance of it."""
        if not 0 <= system_probability <= 1:
            raise InputError(f"The probability is {system_probability}.", "Give one from 0 to 1.")
        own = {str(action): chance for action, chance in self.probabilities.items()}
        return own.get(str(taken), 0.0) + own.get(DEFERRED, 0.0) * system_probability


def drawn_place(probabilities: Floats, uniform: float) -> int:
    """`arrays.draw` for one row, in a fifth of the time."""
    cumulative = probabilities.cumsum()
    return int(cumulative.searchsorted(uniform * cumulative[-1], side="right"))


def decision_of(actions: tuple[Any, ...], chances: Floats, place: int, *holdout: Any) -> Decision:
    probabilities = dict(zip(actions, chances.tolist(), strict=True))
    action = actions[place]
    propensity = None if probabilities.get(DEFERRED) else min(probabilities[action], 1.0)
    return Decision(action, propensity, probabilities, *holdout)


def names_beside(inputs: Sequence[str], added: Sequence[str]) -> list[str]:
    """The input's columns, each with "input_" in front if it must make room for a new one."""
    taken, given, names = set(map(folded, added)), set(map(folded, inputs)), []
    for name in inputs:
        new = name
        while folded(new) in taken or (new != name and folded(new) in given):
            new = f"input_{new}"
        names.append(new)
    return names
