"""What `inspect` found."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from armor.inference.allowed import Allowance
from armor.logs.suggestions import Profile
from armor.report.charts import Chart, Interval
from armor.report.result import Result, scalars
from armor.report.text import bullets, figure, grid, group, section, text
from armor.tables.labels import folded
from armor.terminal import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_COLUMNS, _MOST_ACTIONS = 25, 12
_PLAN = "`armor plan` says how large a log must be, and how to log the next one."
_ROLES = (
    "episode",
    "step",
    "state",
    "available",
    "action",
    "propensity",
    "reward",
    "cost",
    "next_state",
    "truncated",
    "cluster",
    "time",
)


WELL_COVERED = 10  # visits to a state and action


@dataclass(frozen=True, kw_only=True)
class ActionCount:
    action: str
    steps: int
    mean_reward: float | None


@dataclass(frozen=True, kw_only=True)
class Coverage:
    states: int
    actions: list[ActionCount]  # the most frequent first; none if actions are continuous
    pairs_seen: int  # of states × actions
    steps_well_covered: float  # the share in states where every action was taken often
    propensity_range: tuple[float, float] | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Inspection(Result):
    _leading = ("log", "rows", "episodes", "command")

    log: str
    format: str
    rows: int
    columns: list[Profile]
    suggested: dict[str, Any]  # the options that were guessed; pass them on to `read_log`
    problem: str | None = None  # why the guesses could not be used
    roles: dict[str, Any] = field(default_factory=dict)  # all reading options, as understood
    episodes: int | None = None
    steps: int | None = None
    longest_episode: int | None = None
    truncated_episodes: int | None = None
    returns: tuple[float, float, float] | None = None  # least, mean and greatest seen
    coverage: Coverage | None = None
    design: dict[str, str] = field(default_factory=dict)  # how the log was made
    outcome_like: dict[str, str] = field(default_factory=dict)  # column: why
    notes: list[str] = field(default_factory=list)
    tests: list[Allowance] = field(default_factory=list)
    command: str | None = None

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))

    def __rich__(self) -> RenderableType:
        return group(*_parts(self))

    def _rows(self) -> list[dict[str, Any]]:
        """A row for each column of the log."""
        return [scalars(column) for column in self.columns]

    def _chart(self) -> Chart:
        actions = self.coverage.actions if self.coverage else []
        counts = [Interval(each.action, each.steps) for each in actions]
        return Chart.of(counts, 0.0, "steps")


def _parts(found: Inspection) -> Iterator[RenderableType]:
    from rich.segment import Segment, Segments

    kind = "" if found.format == "table" else f", read as {found.format}"
    yield text(f"{found.log}: {found.rows:,} rows and {len(found.columns):,} columns{kind}.")
    yield section("Columns", _columns(found))
    if found.outcome_like:
        lines = (f"{name}: {why}." for name, why in found.outcome_like.items())
        yield section("These look like outcomes, which must stay out of --state", bullets(lines))
    if found.coverage is None:
        cure = "Name the columns with --action, --reward and so on; --help lists the options."
        yield section("It cannot be read as a log yet", bullets([found.problem or "", cure]))
        return
    yield section("Episodes and coverage", grid(_facts(found, found.coverage)))
    yield section("How it was made", grid(found.design.items()))
    if found.coverage.actions:
        yield section("Actions", _actions(found, found.coverage))
    yield section("Tests", grid(_tests(found), ["Option", "This log", "Guarantee"]))
    yield section("Notes", bullets([*found.notes, _PLAN]))
    if found.command:
        checks = ["the guessed roles"] * bool(found.suggested)
        checks += ["that every state column was known before the action"] * bool(
            found.roles.get("state")
        )
        checks += ["that no return could lie outside the range"] * ("-range " in found.command)
        yield section("Next", text(f"Check {'; '.join(checks)}. Then run:" if checks else "Run:"))
        # One segment is never wrapped, so the command can be copied whole.
        yield Segments([Segment.line(), Segment(printable(found.command)), Segment.line()])


def _columns(found: Inspection) -> RenderableType:
    options, roles = found.roles | found.suggested, {}
    for role in reversed(_ROLES):
        names = options.get(role) or []
        for name in [names] if isinstance(names, str) else names:
            roles[folded(name)] = role.replace("_", " ") + " (guess)" * (role in found.suggested)
    ranked = sorted(
        found.columns,
        key=lambda column: (
            folded(column.name) not in roles,
            "state" in roles.get(folded(column.name), ""),
        ),
    )
    shown = set(ranked[:_MOST_COLUMNS])
    rows = [
        (
            column.name,
            roles.get(folded(column.name), ""),
            f"{column.distinct:,}",
            f"{column.missing:,}",
            _brief(", ".join(column.examples)),
        )
        for column in found.columns
        if column in shown
    ]
    table = grid(rows, ["Column", "Role", "Distinct", "Missing", "Examples"])
    hidden = len(found.columns) - len(rows)
    return group(table, text(f" and {hidden:,} more, which --json lists")) if hidden else table


def _brief(example: str) -> str:
    return example if len(example) <= 24 else f"{example[:23]}…"


def _facts(found: Inspection, coverage: Coverage) -> Iterator[tuple[str, str]]:
    yield "Episodes", f"{found.episodes:,}"
    yield "Steps", f"{found.steps:,}; at most {found.longest_episode:,} in an episode"
    if found.truncated_episodes:
        yield "Cut off", f"{found.truncated_episodes:,} episodes"
    least, mean, greatest = map(figure, found.returns or ())
    yield (
        "Costs seen" if "cost" in found.roles else "Returns seen",
        f"{least} to {greatest}, mean {mean}",
    )
    yield "States", f"{coverage.states:,}"
    if coverage.actions:
        pairs = coverage.states * len(coverage.actions)
        yield "State-action pairs", f"{coverage.pairs_seen:,} of {pairs:,} seen"
        share = f"{coverage.steps_well_covered:.0%} of steps"
        yield "Well covered", f"{share} (their state has each action {WELL_COVERED} times or more)"
    chances = coverage.propensity_range
    yield "Propensities", " to ".join(map(figure, chances)) if chances else "not known"


def _actions(found: Inspection, coverage: Coverage) -> RenderableType:
    rows = [
        (
            action.action,
            f"{action.steps:,}",
            f"{action.steps / (found.steps or 1):.1%}",
            figure(action.mean_reward),
        )
        for action in coverage.actions[:_MOST_ACTIONS]
    ]
    table = grid(rows, ["Action", "Steps", "Share", "Raw mean"])
    hidden = len(coverage.actions) - len(rows)
    return group(table, text(f" and {hidden:,} rarer ones")) if hidden else table


def _tests(found: Inspection) -> Iterator[tuple[str, ...]]:
    for test in found.tests:
        needs = f", with {' and '.join(test.needs)}" if test.needs else ""
        answer = f"yes{needs}" if test.allowed else f"no: {test.why_not}"
        yield test.options or "(default)", answer, f"{test.guarantee}, given {test.assumes}"
