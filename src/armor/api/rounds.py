"""Improve round after round, with one δ for all of them (Daedalus; Thomas et al., 2015)."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from armor import bounds
from armor.api.improve import improve
from armor.api.ledger import Entry, Ledger
from armor.errors import InputError
from armor.inference.goal import Conditions
from armor.logs.deployment import Deployment, has_proposals, made_from_proposals, shows_deferral
from armor.logs.keywords import LogLike, PolicyLike, ReadingKeywords
from armor.logs.log import Log
from armor.logs.policy import as_policy
from armor.logs.prices import Prices
from armor.logs.propensities import with_logging_policy
from armor.logs.question import Question
from armor.logs.read import read_log
from armor.options import name_of, passed
from armor.policies.amendment import needs_proposal
from armor.policies.base import DEFER, Policy
from armor.policies.file import can_save
from armor.policies.layered import laid_over
from armor.policies.read import is_saved, read_policy
from armor.policies.table import running_system
from armor.report.charts import Chart, Interval
from armor.report.result import Result
from armor.report.text import figure, grid, group, section
from armor.report.verdict import Verdict
from armor.result import NOT_JSON
from armor.search.task import Task
from armor.tables.labels import name_list

if TYPE_CHECKING:
    from rich.console import RenderableType

_ROUNDS_SHOWN = 10
_DEPLOYED = "The policy to beat is the one that made these episodes."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Round(Result):
    _leading = ("number", "verdict")

    number: int
    overall_delta: float
    verdict: Verdict = field(metadata=NOT_JSON)  # its `delta` is this round's share
    history: tuple[Entry, ...] = field(metadata=NOT_JSON)
    folder: Path

    @property
    def adopted(self) -> bool:
        return self.verdict.adopted

    @property
    def policy(self) -> Policy:
        return self.verdict.policy

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | self.verdict.to_dict()

    def __rich__(self) -> RenderableType:
        rows = (
            (
                str(entry.number),
                "adopt" if entry.adopted else "keep",
                figure(entry.gain, signed=True),
                figure(entry.lower_bound, signed=True),
                f"{entry.episodes:,}",
                figure(entry.delta),
            )
            for entry in self.history[-_ROUNDS_SHOWN:]
        )
        spent = figure(sum(entry.delta for entry in self.history))
        title = f"Round {self.number}: {spent} of the overall δ = {self.overall_delta:g} is spent"
        header = ("round", "verdict", "gain", "lower bound", "new episodes", "δ")
        return group(self.verdict, section(title, grid(rows, header)))

    def _repr_html_(self) -> str:
        return self.verdict._repr_html_()

    def _rows(self) -> list[dict[str, Any]]:
        names = ("number", "adopted", "gain", "lower_bound", "episodes", "delta")
        return [{name: getattr(entry, name) for name in names} for entry in self.history]

    def _chart(self) -> Chart:
        rounds = [
            Interval(f"round {each.number}", each.gain, each.lower_bound, good=each.adopted)
            for each in self.history[-_ROUNDS_SHOWN:]
        ]
        return Chart.of(rounds, self.verdict.required, "gain over the policy before")


def next_round(
    log: LogLike,
    out: str | PathLike[str],
    *,
    all_new: bool = False,
    baseline: PolicyLike = None,
    candidate: PolicyLike = None,
    delta: float = 0.05,
    return_range: tuple[float, float] | None = None,
    reward_range: tuple[float, float] | None = None,
    horizon: int | None = None,
    gamma: float = 1.0,
    seed: int = 0,
    price: str | Mapping[Any, float] | None = None,
    max_price: float | None = None,
    cap: float | None = None,
    budget: Sequence[tuple[str, float]] = (),
    by: str | None = None,
    protect: Sequence[tuple[str, float]] = (),
    markov: bool = False,
    approximate: bool = False,
    confounding: float | None = None,
    value_range: tuple[float, float] | None = None,
    learner: Any = None,
    margin: float | None = None,
    tolerated_loss: float | None = None,
    min_value: float | None = None,
    max_cost: float | None = None,
    guardrail: Sequence[tuple[str, Literal["lower", "higher"], float, float, float]] = (),
    search: str | Callable[[Task], Any] | None = None,
    test: str | bounds.Method | None = None,
    explore: float = 0.0,
    train_share: float | None = None,
    pessimism: float = 1.0,
    preset: str = "small",
    training_steps: int | None = None,
    checkpoints: str | PathLike[str] | None = None,
    absolute: bool = False,
    **reading: Unpack[ReadingKeywords],
) -> Round:
    """Try to beat the policy of the record in `out`, on episodes that no earlier round has seen.

    The chance that any round ever adopts a policy worse than the one before is at most `delta`.
    The other keywords are those of `improve`; `baseline` is the policy before the first round.
    """
    options = passed(locals() | {"reading": {}}, "log", "out", "all_new")
    whole, ledger = read_log(log, **reading), Ledger.open(Path(out))
    question = Question(**_among(options, "delta", "gamma", "price", "cap"))
    conditions = Conditions(**_among(options, "budget", "protect"))
    start = options.get("baseline")
    terms = _terms(whole, question, start, ledger) | _stakes(whole, question, conditions)
    ledger.check(terms)
    fresh = ledger.fresh(whole, all_new=all_new)
    old = np.sum(~fresh)
    notes = [f"Earlier rounds used {old:,} episodes, which are left out."] if old else []

    log, current = whole.take(np.flatnonzero(fresh)), ledger.policy()
    if current is None and start is not None and name_of(start, "") not in ("logged", "estimated"):
        saved = read_policy(start) if isinstance(start, Policy) or is_saved(start) else None
        current = saved if saved and needs_proposal(saved) else as_policy(log, start)
    layered = False
    if current is not None and not can_save(current):
        raise InputError(
            "Rounds keep their policy in a file, and this one cannot be saved.",
            "Give a table or a saved policy.",
        )
    if current is not None and DEFER in current.keys and has_proposals(log):
        log, layered, options["baseline"] = made_from_proposals(log, current), True, None
        notes.append(_DEPLOYED)
        if options.get("markov"):  # the propensities are conditional on the proposal
            log = replace(log, propensity=None)
    elif current is not None and needs_proposal(current):
        raise InputError(
            "The log lacks the proposals that the record's policy amended.",
            "Keep the proposed_ column that `armor apply --proposed` writes.",
        )
    elif current is not None and current.keys != (DEFER,):
        log, layered = _as_made_by(log, as_policy(log, current), notes, later=ledger.number > 1)
        options["baseline"] = None if _DEPLOYED in notes else current
    log = log.noting(*notes)
    options["delta"] = ledger.share(question.delta)
    verdict = improve(log, **options)

    if current is not None and layered:
        adopted = laid_over(verdict.policy, current).tested_against(current)
        verdict = replace(verdict, policy=adopted if verdict.adopted else current)
    settings = {"out": str(out), "all_new": all_new, "delta": question.delta}
    settings = verdict.record["settings"] | settings | {"baseline": terms["baseline"]}
    record = {**verdict.record, "round": ledger.number, "settings": settings}
    verdict = replace(verdict, record=record)
    ledger = ledger.add(verdict, whole, fresh, terms)
    return Round(
        number=record["round"],
        overall_delta=question.delta,
        verdict=verdict,
        history=ledger.entries,
        folder=ledger.folder,
    )


def _among(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def _terms(log: Log, question: Question, start: Any, ledger: Ledger) -> dict[str, Any]:
    """What gives "better" and "the same episode" one meaning in every round."""
    earlier = ledger.entries[0].terms["baseline"] if ledger.entries else None
    return {
        "delta": question.delta,
        "gamma": question.gamma,
        "cost" if log.is_cost else "reward": log.reward_column.casefold(),
        "reward" if log.is_cost else "cost": None,
        **{role: log.settings.get(role, "").casefold() for role in ("episode", "cluster")},
        "baseline": earlier if start is None else name_of(start, "your baseline"),
    }


def _stakes(log: Log, question: Question, conditions: Conditions) -> dict[str, str | None]:
    """The terms that say what is gained, by whom and within what, each in one spelling."""
    prices = Prices.of(question.price)
    pairs = {
        "price": prices and [each for each in prices.listed if each[1]],
        "budget": [(",".join(sorted(name_list(what))), most) for what, most in conditions.budget],
        "protect": [(column.casefold(), loss) for column, loss in conditions.protect],
    }
    terms = {k: ",".join(f"{a}={b!r}" for a, b in sorted(own or ())) for k, own in pairs.items()}
    terms["price"] += (question.price_column or "").casefold()
    terms["cap"] = "" if question.cap is None else repr(float(question.cap))
    terms["weight"] = log.settings.get("weight", "").casefold()
    return {name: value or None for name, value in terms.items()}


def _as_made_by(log: Log, current: Policy, notes: list[str], *, later: bool) -> tuple[Log, bool]:
    """The log with `current` as its logger, if it was; and whether it then hides another system.

    Where `current` defers, it is known only by the propensities. A candidate will then defer to it.
    """
    if not log.actions:
        return log, False
    if not log.choices(current).defer.any():
        if log.logging_policy is None and log.propensity is not None:
            with suppress(InputError):  # another policy, or a holdout, had a part in the log
                log = with_logging_policy(log, current, None, [])
                notes.append(_DEPLOYED)
        return log, False
    baseline = current.baseline or running_system(log.action_columns)
    if deployment := Deployment.of(log, current, baseline):
        log = deployment.without_holdout()
        notes.append(f"The {deployment.held_out.sum():,} held-out episodes are left out.")
    elif not (later or shows_deferral(log)):
        return log, False
    choices = log.choices(current)
    own = choices.over(log.actions)[choices.cell, log.action]
    if log.propensity is not None and (low := log.propensity < own - 0.005).any():
        problem = "The record's policy takes this action more often, so it did not make this row."
        raise log.error(int(low.argmax()), None, problem, "Deploy it, and log new episodes.")
    notes.append(_DEPLOYED)
    return log, True
