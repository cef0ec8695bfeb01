"""Approximate bounds, widened by what a hidden confounder could account for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from armor.errors import InputError
from armor.estimators.prepared import PreparedLog
from armor.estimators.target import Target
from armor.evaluation.intervals import Bounder
from armor.inference.cell_model import CellModel
from armor.inference.confounding import check_confounding
from armor.inference.finding import Guarantee
from armor.inference.hidden_bias import HiddenBias


def widened(
    bounder: Bounder | None, prepared: PreparedLog, strength: float | None
) -> Bounder | None:
    if strength is None:
        return bounder
    methods = prepared.methods
    check_confounding(strength, approximate=methods.approximate)
    if bounder is None or methods.risk or methods.gap or not prepared.log.actions:
        raise InputError(
            "--confounding bounds only means, and only over discrete actions.",
            "Leave it out, or leave out --risk and --gap.",
        )
    return Confounded(bounder, prepared, strength)


@dataclass(frozen=True, eq=False)
class Confounded:
    guarantee: ClassVar[Guarantee] = "approximate"

    bounder: Bounder
    prepared: PreparedLog
    strength: float

    @property
    def name(self) -> str:
        return f"{self.bounder.name}, with a hidden confounder of Γ = {self.strength:g}"

    def value(self, target: Target, sign: int, delta: float) -> float:
        bound = self.bounder.value(target, sign, delta)
        bias = HiddenBias(self._model, target.policy, None, sign).at(self.strength)
        return bound - sign * bias.at_most(delta)

    def gain(self, target: Target, baseline: Target, delta: float) -> float:
        bound = self.bounder.gain(target, baseline, delta)
        bias = HiddenBias(self._model, target.policy, baseline.policy).at(self.strength)
        return bound - bias.at_most(delta)

    @cached_property
    def _model(self) -> CellModel:
        return CellModel.alone(self.prepared.log, self.prepared.question)
