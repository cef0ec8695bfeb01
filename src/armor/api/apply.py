"""Choose an action for each row, and say what propensity to log."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from armor import progress
from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints, draw, mix
from armor.logs.episodes import Episodes
from armor.logs.roles import Roles
from armor.options import split_options
from armor.policies.base import DEFER, Policy
from armor.policies.controller import Controller, drawn
from armor.policies.decision import DEFER_COLUMN, SYSTEM_COLUMN
from armor.policies.holdout import (
    CHANCE,
    HELD_OUT,
    NEXT_CHANCE,
    SHARE,
    Holdout,
    Sides,
    foreign_chance,
)
from armor.policies.layered import laid_over
from armor.policies.read import is_saved, read_policy
from armor.policies.table import TablePolicy
from armor.result import NOT_JSON, Result
from armor.tables.columns import Column, NumberColumn, column_of
from armor.tables.ids import hashes_of
from armor.tables.labels import describe, folded
from armor.tables.read import open_table
from armor.tables.source import Source

_BLOCK_ROWS = 2**14


@dataclass(frozen=True, kw_only=True)
class Applying:
    """How to act on the rows.

    Parameters
    ----------
    probabilities
        Add each action's probability, as p_ACTION.
    holdout
        The share of episodes to keep on the baseline, so that the next log can check the policy.
    baseline
        What held-out episodes follow. Default: the baseline that the saved policy replaced.
    running_system
        The policy that decides wherever this one defers, if you can give it.
    action
        The name of the action's column in a policy table, or several as A,B.
    episode
        The column of the episode's id, which decides who is held out.
    step
        The column that numbers an episode's steps. Without one, episodes must come whole.
    first_step
        The number of an episode's first step.
    seed
        Repeats the draws for the same rows, for tests. Default: fresh draws on each run.
    """

    probabilities: bool = False
    holdout: float = 0.0
    baseline: str | None = None
    running_system: str | None = None
    action: str | None = None
    episode: str | None = None
    step: str | None = None
    first_step: int = 0
    seed: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Applied(Result):
    """The rows, with their actions and propensities. `applied["propensity"]` is an array."""

    view = "applied"

    table: Mapping[str, Column] = field(metadata=NOT_JSON)
    rows: int
    counts: dict[str, int] = field(default_factory=dict)  # of each action drawn
    held_out: int = 0  # rows
    without_propensity: int = 0  # rows in which the running system has a say
    renamed: dict[str, str]  # columns of the input that had the names of new ones
    remark: str  # the policy's
    unknown_states: dict[str, int] = field(default_factory=dict)  # rows that got the fallback

    def keys(self) -> list[str]:
        return list(self.table)

    def __getitem__(self, name: str) -> np.ndarray[Any, Any]:
        column = self.table[name]
        if isinstance(column, NumberColumn):
            return column.values
        codes, labels = column.labels
        return np.array(labels, dtype=object)[codes]


def apply(policy: Any, rows: Any, **options: Any) -> Applied:
    """Draw an action for each row of a file or frame. The keywords are the fields of `Applying`."""
    (settings,) = split_options(options, Applying)
    (policy, system), table = _deployed(policy, settings), open_table(rows)
    progress.stage("Choosing actions")
    if isinstance(policy, Controller):
        return _controlled(policy, table, settings)
    baseline = Holdout(policy, settings.holdout).baseline if settings.holdout else policy
    sides = _sides(policy, baseline, table)
    uniform = _generator(table, settings.seed).random(table.size)
    if settings.holdout and table.size:
        action, chance, marks = _with_holdout(policy, sides, table, uniform, settings)
    else:
        action, chance, marks = _drawn(sides.policy, sides.cell, uniform), np.zeros(table.size), {}

    defers = sides.mixed(chance, -1) > 0
    added: dict[str, Column] = {
        name: column_of([key[0] if key == DEFER else key[place] for key in sides.keys]).take(action)
        for place, name in enumerate(policy.action_columns)
    }
    propensity = np.where(defers, np.nan, np.minimum(sides.mixed(chance, action), 1))
    added |= {"propensity": NumberColumn(propensity), **marks}
    if system:
        its = system.choices(table.select(system.columns))
        added[SYSTEM_COLUMN] = NumberColumn(its.over(sides.keys)[its.cell, action])
    may_defer = DEFER in policy.keys + baseline.keys
    names = ["+".join(key) for key in sides.keys[: None if may_defer else -1]]
    if settings.probabilities or may_defer:
        added |= {f"p_{name}": NumberColumn(sides.mixed(chance, k)) for k, name in enumerate(names)}
    kept, renamed = _inputs(
        table, [*added, HELD_OUT, SHARE, NEXT_CHANCE, DEFER_COLUMN, SYSTEM_COLUMN]
    )
    return Applied(
        table=kept | added,
        rows=table.size,
        counts=dict(zip(names, np.bincount(action, minlength=len(names)).tolist(), strict=True)),
        held_out=int(np.sum(marks[HELD_OUT].values)) if marks else 0,
        without_propensity=int(defers.sum()),
        renamed=renamed,
        remark=policy.remark,
        unknown_states=_unknown_states(policy, table),
    )


def _controlled(policy: Controller, table: Source, settings: Applying) -> Applied:
    """Continuous actions, with their density if they have one."""
    if settings.holdout or settings.probabilities:
        raise InputError("--holdout and --probabilities need discrete actions.", "Leave them out.")
    means, spread = policy.normal(table.select(policy.columns))
    actions, density = drawn(means, spread, _generator(table, settings.seed))
    added = dict(zip(policy.action_columns, map(NumberColumn, actions.T), strict=True))
    if density is not None:
        added["propensity"] = NumberColumn(density)
    kept, renamed = _inputs(table, [*added, "propensity"])
    return Applied(table={**kept, **added}, rows=table.size, renamed=renamed, remark=policy.remark)


def _unknown_states(policy: Policy, table: Source) -> dict[str, int]:
    """The rows of each state that the policy's first table of states does not list."""
    tables = (rule for rule in policy.rules if isinstance(rule, TablePolicy) and rule.own_columns)
    if (rule := next(tables, None)) is None:
        return {}
    group, keys = table.select(rule.own_columns).groups()
    counted = zip(keys, np.bincount(group, minlength=len(keys)).tolist(), strict=True)
    return {describe(rule.own_columns, key): n for key, n in counted if rule.index.find(key) < 0}


def _deployed(source: Any, settings: Applying) -> tuple[Policy, Policy | None]:
    """The policy with its baseline, and the running system if they are laid over one."""
    policy, system = read_policy(source, action=settings.action), None
    baseline = policy.baseline
    if settings.baseline is not None:
        if not settings.holdout:
            raise InputError("--baseline is given alone.", "Add --holdout, such as 0.1.")
        baseline = _like(policy, settings.baseline)
    if settings.running_system is not None:
        system = _like(policy, settings.running_system)
        if DEFER in system.keys:
            raise InputError("The running system defers too.", "Give all its probabilities.")
        policy = replace(laid_over(policy, system), remark=policy.remark)
        baseline = baseline and laid_over(baseline, system)
    return policy.tested_against(baseline) if baseline else policy, system


def _like(policy: Policy, source: Any) -> Policy:
    """A table's action column may have the policy's name for it, or be called "action"."""
    names = policy.action_columns
    if not (isinstance(source, Policy) or is_saved(source)):
        source = open_table(source)
        names = names if all(map(source.has, names)) else ("action",)
    other = read_policy(source, action=names)
    if len(other.action_columns) != len(policy.action_columns):
        cure = f"Give both the action columns {', '.join(policy.action_columns)}."
        raise InputError("The two policies choose different things.", cure)
    return other


def _sides(policy: Policy, baseline: Policy, table: Source) -> Sides:
    rows = table.select(policy.columns + baseline.columns)
    try:
        return Sides.of(policy, baseline, rows)
    except InputError as error:
        place = {"file": table.name, "row": error.row, "column": error.column}
        raise InputError(error.problem, error.cure, **place) from None  # type: ignore[arg-type]


def _generator(table: Source, seed: int | None) -> np.random.Generator:
    """A seed alone would give the first row of every batch the same draw."""
    if seed is None:
        return np.random.default_rng()
    for name in filter(None, table.names):
        table.column(name)  # a frame's checksum covers only the columns that have been read
    return np.random.default_rng([seed % 2**64, int(table.checksum, 16)])


def _drawn(probabilities: Floats, cell: Ints, uniform: Floats) -> Ints:
    action = np.empty(len(cell), dtype=np.int64)
    for start in range(0, len(cell), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        action[block] = draw(probabilities[cell[block]], uniform[block])
    return action


def _with_holdout(
    policy: Policy, sides: Sides, table: Source, uniform: Floats, settings: Applying
) -> tuple[Ints, Floats, dict[str, NumberColumn]]:
    """Each row's action, its chance of being held out before that, and the columns that say so."""
    share = settings.holdout
    episode, step = (
        role if given is None and table.has(role) else given or None
        for role, given in (("episode", settings.episode), ("step", settings.step))
    )
    episodes = _episodes(table, episode, step)
    start = np.full(len(episodes.first_rows), share)
    if episode:
        codes, ids = table.column(episode).labels
        held_out = Holdout(policy, share).holds(ids)[codes]
    else:
        held_out = uniform < share
        uniform = np.where(held_out, uniform / share, (uniform - share) / (1 - share))
    if episode and step:
        number = table.numbers(step) - settings.first_step
        if (number < 0).any():
            raise table.error(number.argmin(), step, "This step is too early.", "Set --first-step.")
        first = episodes.first_rows
        start = np.where(number[first] == 0, share, _carried(table, held_out)[first])
        uniform = _step_uniforms(table.column(episode), number, settings.seed or 0)
    either = np.vstack([sides.policy, sides.baseline])
    action = _drawn(either, sides.cell + held_out * len(sides.policy), uniform)

    order = episodes.origin
    before, after = np.empty((2, table.size))
    before[order], after[order] = sides.take(order).chances(
        action[order], held_out[order], episodes.offsets, start
    )
    marks = {HELD_OUT: held_out.astype(np.int64), SHARE: np.full(table.size, share)}
    named = marks | ({NEXT_CHANCE: after} if step else {})
    return action, before, {name: NumberColumn(values) for name, values in named.items()}


def _episodes(table: Source, episode: str | None, step: str | None) -> Episodes:
    if step and not episode:
        problem = "The rows number their steps, but no column says which episode they belong to."
        raise InputError(problem, "Name it with --episode.", file=table.name, column=step)
    unused = dict.fromkeys(("available", "propensity", "truncated", "cluster", "time"))
    roles = Roles(
        state=(), next_state=(), action=(), reward="", episode=episode, step=step, **unused
    )
    return Episodes.of(table, roles)


def _carried(table: Source, held_out: np.ndarray[Any, Any]) -> Floats:
    """The chances handed on from an earlier run. Without one, the side is given away."""
    chance = table.numbers(CHANCE) if table.has(CHANCE) else np.full(table.size, np.nan)
    if (wrong := (chance < 0) | (chance > 1) | (chance == ~held_out)).any():
        row = int(wrong.argmax())
        raise foreign_chance(chance[row], file=table.name, row=table.row_number(row), column=CHANCE)
    return np.where(np.isnan(chance), held_out, chance)


def _step_uniforms(episode: Column, step: Floats, seed: int) -> Floats:
    """One draw for each step of each episode, so that a step sent again gets the same action."""
    salt = mix(np.array([~seed % 2**64], dtype=np.uint64))
    hashes = mix(mix(hashes_of(episode) ^ salt) + step.astype(np.uint64))
    return (hashes >> np.uint64(11)) / 2.0**53


def _inputs(table: Source, taken: list[str]) -> tuple[dict[str, Column], dict[str, str]]:
    """The input's columns, and the new names of those that had to make room."""
    kept, renamed, reserved = {}, {}, set(map(folded, taken))
    for name in dict.fromkeys(table.names):
        new = name
        while folded(new) in reserved or (new != name and table.has(new)):
            new = renamed[name] = f"input_{new}"
        column = table.column(name) if name else table.load(name)
        if name or any(column.labels[1]):
            kept[new] = column
    return kept, renamed
