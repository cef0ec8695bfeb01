"""What an experiment is to find, and the sizes that follow from a test's precision."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.inference.power import Precision
from armor.report.experiment import Experiment

_EXPLORING = 0.1  # the default floors of all actions together
_BETTING = 1.08  # the episodes that the bet needs, for each that a normal approximation does
_POWERS = (0.5, 0.8, 0.9, 0.95)


@dataclass(frozen=True, kw_only=True)
class Planning:
    """What the experiment is to find.

    Parameters
    ----------
    base_rate
        Without a pilot log: the mean outcome today, such as 0.04 for a purchase rate of 4%.
    effect
        The gain to find, in the outcome's units: 0.01 takes 4% to 5%. Without a pilot, a negative
        one is a fall in a cost. By default, the pilot's estimate.
    actions
        The actions to try against each other, today's first. Without a pilot: control,treatment.
    spread
        Without a pilot: the outcome's standard deviation. By default the most that its range
        allows, which is exact for a yes or no.
    candidate
        With a pilot: the policy to test. By default, the pilot is searched for one.
    baseline
        With a pilot: the policy to beat. By default, the one that made it.
    margin
        The gain must be shown to exceed this, such as the price of the new action.
    power
        The chance of adopting that you want, if the effect is real.
    floor
        The least chance of each action. By default, a tenth divided among them.
    """

    base_rate: float | None = None
    effect: float | None = None
    actions: str | None = None
    spread: float | None = None
    candidate: str | None = None
    baseline: str | None = None
    margin: float = 0.0
    power: float = 0.8
    floor: float | None = None

    def __post_init__(self) -> None:
        if not 0.5 <= self.power < 1:
            raise InputError(f"--power is {self.power}.", "Give 0.5 or more and below 1, like 0.8.")
        if self.effect is not None and not (isfinite(self.effect) and self.effect):
            raise InputError(f"--effect is {self.effect}.", "Give the least gain worth finding.")
        if not 0 <= self.margin < np.inf:
            raise InputError(f"--margin is {self.margin}.", "Give a number that is 0 or more.")

    def floor_among(self, actions: int) -> float:
        if self.floor is not None and not 0 <= self.floor <= 1 / actions:
            cure = f"With {actions} actions, give a chance from 0 to {1 / actions:.3g}."
            raise InputError(f"--floor is {self.floor}.", cure)
        return _EXPLORING / actions if self.floor is None else self.floor

    def refuse(self, why: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"--{name.replace('_', '-')} {why}.", "Leave it out.")

    def sized(
        self,
        effect: float,
        precision: Precision,
        *,
        unfloored: Precision | None = None,
        usual: Precision | None = None,
        pilot: int = 0,
        **facts: Any,
    ) -> Experiment:
        """`pilot` is the most episodes that the test would like for its forecast."""
        gap = effect - self.margin

        def size(own: Precision | None, power: float = self.power) -> int | None:
            if not (own and (tested := own.episodes_needed(gap, power))):
                return None
            whole = 1 + max(0.02, 30 / tested, min(0.11, pilot / tested))  # some set the test up
            return replace(own, episodes=own.episodes * whole * _BETTING).episodes_needed(
                gap, power
            )

        if (episodes := size(precision)) is None:
            problem = f"No log could show that a gain of {effect:g} is above {self.margin:g}."
            raise InputError(problem, "Give a larger --effect, or a smaller --margin.")
        return Experiment(
            episodes=episodes,
            power=self.power,
            effect=effect,
            margin=self.margin,
            sizes={p: n for p in sorted({*_POWERS, self.power}) if (n := size(precision, p))},
            episodes_without_floor=size(unfloored),
            usual_episodes=size(usual),
            **facts,
        )
