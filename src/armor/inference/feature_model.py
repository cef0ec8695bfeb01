"""An approximate test for Markov states that are features: the gain by temporal differences.

A basis that describes the values poorly biases that gain, so it is estimated three ways: in a plain
basis, in a richer one, and with the later effects that the richer one is seen to miss. The bound is
the lower of the last two's. It gives up the change from the first, or the share of the gain that
rests on extrapolation if that is more. Where they disagree, the test declines.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from armor.errors import InputError
from armor.estimators.weights import step_ratios
from armor.inference import wording
from armor.inference.claim import Claim
from armor.inference.evidence import Evidence
from armor.inference.finding import Guarantee
from armor.inference.large_sample import large_sample_evidence, likely_limits
from armor.inference.scoring import forecast_of
from armor.inference.support import Support
from armor.kernel.arrays import Floats, run_sums
from armor.logs.log import Log
from armor.logs.split import unit_offsets
from armor.models.basis import Basis, fit_advantages
from armor.models.forecast import inputs_of, readable
from armor.models.lstd import Equations, SingularError, Solution
from armor.models.propensities import with_propensities
from armor.policies.base import Policy

_FEWEST_UNITS = 100
_FADES = (1.0, 0.9, 0.8, 0.6, 0.3, 0.0)  # how far ahead to look for missed effects
_NOISIEST = 1.6  # times the gain's standard error, for a look ahead to enter the bound
_SIGNIFICANT = 3.5  # standard errors
_MATERIAL = 0.5  # of the gain
_MOST_IMBALANCE = 0.05  # of the change in the ratios, by which their mean may fall short of 1
_BASIS = (
    "Smooth functions of the state and the step describe the values or the occupancies well. "
    "The test checks this, but can miss small or long-delayed effects."
)


@dataclass(frozen=True, eq=False)
class _Valued:
    """One policy in both bases."""

    ratio: Floats
    plain: Floats  # scores, by episode
    rich: Floats
    occupancy: Floats  # by step
    extrapolated: float = 0.0
    is_supported: bool = True


class _Model:
    """The equations' parts that all policies share, on some episodes."""

    def __init__(self, test: FeatureModelTest, log: Log) -> None:
        claim, rows = test.claim, inputs_of(log)
        self.support, self.gamma = Support(test.train, log), claim.question.gamma
        self.log, self.actions = with_propensities(log, claim.question.seed), [*test.advantages]
        fitted = [model.predict(readable(rows, model)) for model in test.advantages.values()]
        self.advantages = np.hstack(fitted)
        self.functions, self.plain = test.basis.functions(log, self.advantages.max(axis=1))
        if claim.benchmark is None:
            self.baseline = self.valued(claim.baseline)
        else:
            fixed = np.full(log.episodes, claim.benchmark)
            self.baseline = _Valued(np.ones(log.steps), fixed, fixed, np.zeros(log.steps))

    @cached_property
    def logger(self) -> Solution:
        log = self.log
        equations = Equations.of(log, self.gamma, self.functions, np.ones(log.steps), log.reward)
        return equations.solve(self.functions.shape[1])

    def valued(self, policy: Policy) -> _Valued:
        """The fitted advantages take out noise, and most of any error in the propensities."""
        log, choices = self.log, self.log.choices(policy)
        ratio = step_ratios(log, policy)
        taken = np.sum(self.advantages * (log.action[:, None] == self.actions), axis=1)
        chances = choices.over([log.actions[action] for action in self.actions])[choices.cell]
        meant = np.sum(chances * self.advantages, axis=1) + choices.defer[choices.cell] * taken
        reward = ratio * (log.reward - taken) + meant
        equations = Equations.of(log, self.gamma, self.functions, ratio, reward)
        plain, rich = equations.solve(self.plain), equations.solve(self.functions.shape[1])
        return _Valued(
            ratio, plain.scores, rich.scores, rich.occupancy, rich.extrapolated, rich.is_supported
        )


class FeatureModelTest:
    guarantee: ClassVar[Guarantee] = "approximate"

    def __init__(self, train: Log, claim: Claim) -> None:
        self.train, self.claim = _whole(train, claim), claim
        forecast = forecast_of(train, claim.question)
        self.advantages = fit_advantages(train, forecast)
        self.basis = Basis.of(train, forecast, self.advantages.values())
        self._models: dict[Log, _Model] = {}

    def assumptions(self) -> tuple[str, ...]:
        return wording.MARKOV, wording.SUPPORT, _BASIS, wording.LARGE_SAMPLE

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        low, high = likely_limits(log, self.claim.question)
        units = unit_offsets(_whole(log, self.claim))
        declined = partial(
            large_sample_evidence, 0.0, np.zeros(log.episodes), worst_pull=0.0, width=high - low
        )
        if len(units) <= _FEWEST_UNITS:
            return declined(caveat=f"a model of features needs {_FEWEST_UNITS} test units or more")
        try:
            if log not in self._models:
                self._models[log] = _Model(self, log)
            model = self._models[log]
            new, old, logger = model.valued(policy), model.baseline, model.logger
        except SingularError:
            return declined(caveat="the log shows too little of what it would do")

        def influence(scores: Floats) -> Floats:
            return run_sums(scores - scores.mean(), units) / log.episodes

        def error(scores: Floats) -> float:
            return float(np.linalg.norm(influence(scores)))

        plain, rich = new.plain - old.plain, new.rich - old.rich
        excess = self.claim.question.discounts(log) * (new.ratio - old.ratio)
        missed = [logger.missed(excess, fade) for fade in _FADES]
        usable = (each for each in missed if error(rich + each) <= _NOISIEST * error(rich))
        change, caveat = abs(float(np.mean(rich - plain))), _lack_of_support(new, old)
        change = max(change, (new.extrapolated + old.extrapolated) * abs(float(rich.mean())))
        for difference in rich - plain, *missed:
            least = max(_SIGNIFICANT * error(difference), _MATERIAL * abs(rich.mean()))
            if abs(difference.mean()) > least > 0:
                caveat = caveat or "models of these features disagree about its gain"

        value = float(np.clip(old.rich.mean(), low, high))
        rival = self.claim.baseline if self.claim.benchmark is None else None
        blind = np.abs(new.occupancy) @ model.support.blind_shift(policy, rival) * (value - low)
        shunned = model.support.blind_shift(self.claim.baseline, policy)
        blind += np.abs(old.occupancy) @ shunned * (high - value)
        weights = np.abs(new.occupancy * new.ratio - old.occupancy * old.ratio)
        typical = float(weights @ weights / max(weights.sum(), 1e-300))
        views = [
            large_sample_evidence(
                float(scores.mean()),
                influence(scores),
                worst_pull=typical * (value - low) / log.episodes,
                blind_loss=float(blind) / log.episodes + change,
                width=high - low,
                caveat=caveat,
            )
            for scores in (rich, rich + next(usable, missed[-1]))
        ]
        return replace(views[0], lower_bound=lambda delta: min(v.lower_bound(delta) for v in views))


def _lack_of_support(new: _Valued, old: _Valued) -> str:
    for side in new, old:
        presence, excess = np.abs(side.occupancy), side.ratio - 1
        if not side.is_supported:
            return "it leads to states that the log seldom shows"
        noise = _SIGNIFICANT * np.linalg.norm(presence * excess)
        if -presence @ excess > noise + _MOST_IMBALANCE * presence @ np.abs(excess):
            return "the log lacks actions that it or the baseline would take"
    return ""


def _whole(log: Log, claim: Claim) -> Log:
    if log.one_step and log.next_state is not None:
        problem = "This test needs whole episodes, and these rows are separate steps."
        raise InputError(problem, "Name the episodes with --episode.", file=log.source.name)
    cut = log.lengths[log.truncated] if log.truncated is not None else np.zeros(0)
    if np.any(cut != claim.question.steps(log)):
        raise InputError(
            "Some episodes were cut off, and a model of features cannot tell how they would end.",
            "Keep only as many steps as every unfinished episode has, and say so with --horizon.",
            file=log.source.name,
        )
    return log
