"""What a candidate must achieve: on the reward, and on any guardrails."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite
from numbers import Real
from typing import Any, Literal

from armor.errors import InputError
from armor.inference.budgets import Budget, budget_name
from armor.inference.claim import Claim
from armor.inference.groups import Protection
from armor.logs.groups import check_grouping
from armor.logs.log import Log
from armor.logs.question import Question
from armor.policies.base import Policy
from armor.tables.labels import find_name, name_list


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What must hold of money and of groups.

    Parameters
    ----------
    budget
        WHAT LIMIT: the mean per episode of price, or of the uses of actions A,B, is at most LIMIT.
        May be repeated.
    by
        A column, or several as A,B. Each of its groups gets its own gain and interval.
    protect
        COLUMN LOSS: none of its groups may lose LOSS or more. May be repeated.
    """

    budget: Sequence[tuple[str, float]] = ()
    by: str | None = None
    protect: Sequence[tuple[str, float]] = ()

    def __post_init__(self) -> None:
        for option, least, example in (
            ("budget", 5e-324, "price or some actions, then a limit above 0: [('A,B', 0.3)]"),
            ("protect", 0, "a column, then a loss of 0 or more: [('region', 0.01)]"),
        ):
            given: Any = getattr(self, option) or ()
            if isinstance(given, Mapping):
                given = list(given.items())
            listed = isinstance(given, list | tuple)
            pairs: list[Any] = [given] if not listed or _is_pair(given, -inf) else list(given)
            for each in pairs:
                if not _is_pair(each, least):
                    raise InputError(f"--{option} {each!r} is not understood.", f"Give {example}.")
            plain = [(budget_name(a) if option == "budget" else str(a), float(b)) for a, b in pairs]
            object.__setattr__(self, option, tuple(plain))

    @property
    def groupings(self) -> tuple[str, ...]:
        by = self.by if isinstance(self.by, list | tuple | None) else str(self.by)
        return name_list([*name_list(by), *(column for column, _ in self.protect)])

    @property
    def are_set(self) -> bool:
        return bool(self.budget or self.groupings)

    def with_conditions(self, claim: Claim, log: Log, outcomes: Sequence[str] = ()) -> list[Claim]:
        """The reward's claim with its groups, then the budgets and the protections."""
        question, baseline = claim.question, claim.baseline
        names = {name: find_name(name, log.state.names) or name for name in self.groupings}
        for name in names.values():
            check_grouping(log, name, (*outcomes, question.price_column or ""))
        return [
            replace(claim, by=name_list(list(names.values()))),
            *(Budget.of(what, limit, log, baseline, question) for what, limit in self.budget),
            *(
                # A group that is left to the baseline passes even where no loss is allowed.
                Protection(
                    question=question,
                    baseline=baseline,
                    required=-max(loss, 1e-300),
                    grouping=names[column.strip()],
                )
                for column, loss in self.protect
            ),
        ]


def _is_pair(given: Any, least: float) -> bool:
    shaped = isinstance(given, tuple | list) and len(given) == 2 and bool(budget_name(given[0]))
    return shaped and isinstance(given[1], Real) and least <= float(given[1]) < inf


@dataclass(frozen=True, kw_only=True)
class Goal(Conditions):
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
        super().__post_init__()
        for each in self.guardrail:
            shaped = isinstance(each, tuple | list) and len(each) == 5
            if not shaped or each[1] not in ("lower", "higher") or each[4] < 0:
                raise InputError(
                    f"The guardrail {each!r} is not understood.",
                    "Give the column, 'lower' or 'higher' for which is better, its range, and a "
                    "tolerance of 0 or more: [('bleeding', 'lower', 0, 1, 0.01)].",
                )

    @property
    def columns(self) -> list[str]:
        """Those that its claims read."""
        return [*(each[0] for each in self.guardrail), *self.groupings]

    def claims(self, log: Log, baseline: Policy, question: Question) -> list[Claim]:
        """The reward's first. A guardrail is an episode's total, so it is never discounted."""
        guardrails = (
            Claim(
                question=question.about((low, high)),
                baseline=baseline,
                required=0.0 - tolerance,
                column=column,
                reverse=better == "lower",
            )
            for column, better, low, high, tolerance in self.guardrail
        )
        reward, outcomes = self._on_the_reward(log, baseline, question), self.guardrail
        reward, *conditions = self.with_conditions(reward, log, [each[0] for each in outcomes])
        return [reward, *guardrails, *conditions]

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
