"""An inspection on the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.segment import Segment, Segments

from armor.api.inspect import WELL_COVERED, Coverage, Inspection
from armor.report.text import bullets, figure, grid, section, text
from armor.tables.labels import folded
from armor.terminal import printable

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


def terminal(found: Inspection) -> Group:
    return Group(*_parts(found))


def _parts(found: Inspection) -> Iterator[RenderableType]:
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
    return Group(table, text(f" and {hidden:,} more, which --json lists")) if hidden else table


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
    return Group(table, text(f" and {hidden:,} rarer ones")) if hidden else table


def _tests(found: Inspection) -> Iterator[tuple[str, ...]]:
    for test in found.tests:
        needs = f", with {' and '.join(test.needs)}" if test.needs else ""
        answer = f"yes{needs}" if test.allowed else f"no: {test.why_not}"
        yield test.options or "(default)", answer, f"{test.guarantee}, given {test.assumes}"
