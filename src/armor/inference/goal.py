"""What a candidate must achieve: on the reward, and on any guardrails."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Literal

from armor.errors import InputError
from armor.inference.claim import Claim
from armor.logs.log import Log
from armor.logs.question import Question
from armor.policies.base import Policy

Outcome = Claim


@dataclass(frozen=True, kw_only=True)
class Goal:
    """What counts as good enough. By default, any gain.

    Parameters
    ----------
    margin
        Adopt only if the gain is more than this.
    tolerated_loss
        Adopt if the loss is less than this.
    min_value
        Adopt if the mean return is above this, whatever the baseline's.
    max_cost
        Adopt if the mean cost is below this, whatever the baseline's.
    guardrail
        COLUMN lower|higher LO HI TOLERANCE: another outcome, which way is better, the range of its
        total over an episode, and how much worse its mean may get. May be repeated.
    """

    margin: float | None = None
    tolerated_loss: float | None = None
    min_value: float | None = None
    max_cost: float | None = None
    guardrail: Sequence[tuple[str, Literal["lower", "higher"], float, float, float]] = ()

    def __post_init__(self) -> None:
        for each in self.guardrail:
            shaped = isinstance(each, tuple | list) and len(each) == 5
            if not shaped or each[1] not in ("lower", "higher") or each[4] < 0:
                raise InputError(
                    f"The guardrail {each!r} is not understood.",
                    "Give the column, 'lower' or 'higher' for which is better, its range, and a "
                    "tolerance of 0 or more: [('bleeding', 'lower', 0, 1, 0.01)].",
                )

    def claims(self, log: Log, baseline: Policy, question: Question) -> list[Claim]:
        """The reward's first. A guardrail is an episode's total, so it is never discounted."""
        guardrails = (
            Claim(
                question=replace(question, return_range=(low, high), reward_range=None, gamma=1.0),
                baseline=baseline,
                required=0.0 - tolerance,
                column=column,
                reverse=better == "lower",
            )
            for column, better, low, high, tolerance in self.guardrail
        )
        return [self._on_the_reward(log, baseline, question), *guardrails]

    outcomes = claims

    def _on_the_reward(self, log: Log, baseline: Policy, question: Question) -> Claim:
        names = ("margin", "tolerated_loss", "min_value", "max_cost")
        given = {
            f"--{name.replace('_', '-')}": getattr(self, name)
            for name in names
            if getattr(self, name) is not None
        }
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each set the bar.", "Give only one.")
        option, value = next(iter(given.items()), ("--margin", 0.0))
        if not isfinite(value):
            raise InputError(f"{option} is {value}.", "Give a finite number.")
        if option in ("--margin", "--tolerated-loss"):
            if value < 0:
                raise InputError(f"{option} is {value:g}.", "Give a number that is 0 or more.")
            required = value if option == "--margin" else 0.0 - value
            return Claim(question=question, baseline=baseline, required=required)
        if (fitting := "--max-cost" if log.is_cost else "--min-value") != option:
            kind = "costs" if log.is_cost else "rewards"
            raise InputError(f"{option} does not apply to {kind}.", f"Use {fitting}.")
        benchmark = -value if log.is_cost else value
        low, high = question.return_limits(log) or (benchmark, benchmark)
        if not low <= benchmark <= high:
            raise InputError(
                f"{option} lies outside the declared range.", "Give a value within it."
            )
        return Claim(question=question, baseline=baseline, benchmark=benchmark)
