"""Choose an action for each row, and say what propensity to log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np

from armor import progress
from armor.api.applied import Tally
from armor.api.drawing import Assignment, Drawing, drawn_amounts
from armor.errors import InputError
from armor.policies.amendment import needs_proposal
from armor.policies.base import DEFER, Policy
from armor.policies.controller import Controller
from armor.policies.decision import DEFER_COLUMN, SYSTEM_COLUMN, names_beside
from armor.policies.holdout import (
    COUNTED_STEP,
    HELD_OUT,
    NEXT_CHANCE,
    SHARE,
    Holdout,
    can_draw,
    joined,
)
from armor.policies.layered import laid_over, proposal_columns, proposer
from armor.policies.read import is_saved, read_policy
from armor.report.applied import Applied
from armor.report.inputs import check_output
from armor.tables.columns import Column, NumberColumn, Rows
from armor.tables.files import is_path
from armor.tables.labels import KeyIndex, folded, name_list
from armor.tables.read import batches, open_table
from armor.tables.source import Source
from armor.tables.write import table_writer

# A later log would be misread if an input column kept one of these names.
_RESERVED = ("propensity", HELD_OUT, SHARE, NEXT_CHANCE, COUNTED_STEP, DEFER_COLUMN, SYSTEM_COLUMN)


def apply(
    policy: Any,
    rows: Any,
    *,
    out: str | PathLike[str] | None = None,
    probabilities: bool = False,
    holdout: float = 0.0,
    proposed: str | Sequence[str] | None = None,
    baseline: Any = None,
    running_system: Any = None,
    action: str | Sequence[str] | None = None,
    episode: str | None = None,
    step: str | None = None,
    first_step: int = 0,
    seed: int | None = None,
) -> Applied:
    """Draw an action for each row, and say what propensity to log.

    Parameters
    ----------
    policy
        A policy, a saved one (policy.npz), a policy table or always:ACTION.
    rows
        The rows to act on. Their columns are passed on unchanged.
    out
        A .csv or .parquet file to stream the rows to, or - for standard output, which is the
        command's default.
    probabilities
        Add each action's probability, as p_ACTION.
    holdout
        The share of episodes to keep on the baseline, so that the next log can check the policy.
    proposed
        The column of the running system's own action, for a policy that amends it or defers to it.
    baseline
        What held-out episodes follow. Default: the baseline that the saved policy replaced.
    running_system
        The running system as a policy, in place of its proposals, if you can give it.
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

    Examples
    --------
    >>> policy = {"region": ["north", "south"], "action": ["call", "email"]}
    >>> applied = apply(policy, {"region": ["south", "north", "south"]})
    >>> applied
    Applied(rows=3, counts={'email': 2, 'call': 1})
    >>> applied["action"].tolist()
    ['email', 'call', 'email']
    """
    check_output(out, policy, rows, baseline, running_system)
    policy = read_policy(policy, action=action)
    if baseline is not None and not holdout:
        raise InputError("--baseline is given alone.", "Add --holdout, such as 0.1.")
    if isinstance(policy, Controller) and (probabilities or proposed or running_system):
        problem = "--probabilities, --proposed and --running-system need discrete actions."
        raise InputError(problem, "Leave them out.")
    policy = policy if baseline is None else policy.tested_against(_like(policy, baseline))
    job = _Job(
        policy=policy,
        baseline=Holdout(policy, holdout).baseline if holdout else policy,
        system=None if running_system is None else _like(policy, running_system),
        proposed=name_list(proposed),
        probabilities=probabilities,
        holdout=holdout,
        episode=episode,
        step=step,
        first_step=first_step,
        seed=seed,
        tally=Tally(),
    )
    progress.stage("Choosing actions")
    return job.in_memory(open_table(rows)) if out is None else job.streamed(rows, out)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Job:
    policy: Policy
    baseline: Policy  # without a holdout, the policy again
    system: Policy | None
    proposed: tuple[str, ...]
    probabilities: bool
    holdout: float
    episode: str | None
    step: str | None
    first_step: int
    seed: int | None
    tally: Tally

    def __post_init__(self) -> None:
        if self.system and self.proposed:
            raise InputError("Both --proposed and --running-system are given.", "Give one.")
        if self.system and DEFER in self.system.keys:
            raise InputError("The running system defers too.", "Give all its probabilities.")
        if self.proposed and len(self.proposed) != len(self.policy.action_columns):
            cure = f"Name one column for each of: {', '.join(self.policy.action_columns)}."
            raise InputError("--proposed does not match the policy's actions.", cure)

    def in_memory(self, table: Source) -> Applied:
        added, extras = self._added(table)
        parts = [columns for _, columns in extras]
        for name in parts[0]:
            added[name] = NumberColumn(np.concatenate([part[name].numbers for part in parts]))
        return self._result(self._renamed(table, [*added]), table, added)

    def streamed(self, rows: Any, out: str | PathLike[str]) -> Applied:
        tables = batches(rows)
        first = next(tables)
        # An episode's steps may lie anywhere in the file.
        is_whole = self.holdout and self._role(first, "episode") and is_path(rows)
        with table_writer(None if str(out) == "-" else out) as write:
            for table in [open_table(rows)] if is_whole else chain([first], tables):
                added, extras = self._added(table)
                for block, columns in extras:
                    places = np.arange(block.start, block.stop)
                    columns = {name: each.take(places) for name, each in added.items()} | columns
                    write(columns, table, renamed := self._renamed(table, [*columns]), block)
                progress.stage(f"Choosing actions ({self.tally.totals['rows']:,} rows so far)")
        return self._result(renamed, None, {})

    def _added(self, table: Source) -> tuple[dict[str, Column], Iterator[tuple[slice, Any]]]:
        """The new columns; and, a block of rows at a time, any that there are for each action."""
        rng, totals = self._generator(table), self.tally.totals
        totals["rows"] += table.size
        self.policy.check_scope_columns(table.has)
        no_extras: Iterator[tuple[slice, Any]] = iter([(slice(0, table.size), {})])
        if isinstance(self.policy, Controller):
            usual = self.baseline if self.holdout and can_draw(self.baseline) else None
            rows = table.select(self.policy.columns + (usual.columns if usual else ()))
            assignment = self._assignment(table, rng.random(table.size))
            added = drawn_amounts(table, rows, self.policy, usual, assignment, rng)
            self.tally.count_strangers(self.policy, rows)
            return added, no_extras

        proposals = self._proposals(table, rng)
        system = self.system
        if proposals:
            system = proposer(self.policy.action_columns, Rows(proposals, table.size).groups()[1])
        policy, baseline = (laid_over(x, system) if system else x for x in self._sides)
        names = [name for name in policy.columns + baseline.columns if name not in proposals]
        rows = Rows({**table.select(names).columns, **proposals}, table.size)
        drawing = Drawing(table, rows, policy, baseline if self.holdout else policy)
        uniform = rng.random(table.size)
        assignment = self._assignment(table, uniform)
        added = drawing.draw(assignment.uniform if assignment else uniform, assignment)
        if self.system and not proposals:
            added |= drawing.system_chances(self.system)
        given = zip(proposals, self.proposed or proposals, strict=False)
        added |= {
            name: proposals[name]
            for name, source in given
            if self.system or folded(name) != folded(source)
        }

        sizes = np.bincount(drawing.action, minlength=len(drawing.keys)).tolist()
        counts = zip(drawing.keys, sizes, strict=True)
        self.tally.counts.update({"+".join(key): n for key, n in counts if n or key != DEFER})
        totals["without_propensity"] += int(np.isnan(np.asarray(added["propensity"].numbers)).sum())
        self.tally.count_strangers(self.policy, rows)

        may_defer = DEFER in policy.keys + baseline.keys
        if not (self.probabilities or may_defer):
            return added, no_extras
        # Every batch gets the same columns, whatever is proposed in it.
        shown = joined(*(x.keys for x in self._sides)) if proposals else drawing.keys
        find = KeyIndex(drawing.keys).find
        places = {"p_" + "+".join(key): find(key) for key in shown[: None if may_defer else -1]}
        return added, drawing.probabilities(places)

    @property
    def _sides(self) -> tuple[Policy, Policy]:
        return self.policy, self.baseline

    def _proposals(self, table: Source, rng: np.random.Generator) -> dict[str, Column]:
        """The running system's own actions, under the names that the next log should keep."""
        names, sources = proposal_columns(self.policy.action_columns), self.proposed
        if not sources and any(map(needs_proposal, self._sides)):
            if system := self.system:
                drawing = Drawing(table, table.select(system.columns), system, system)
                drawn = drawing.draw(rng.random(table.size))
                return dict(zip(names, drawn.values(), strict=False))
            sources = names if all(map(table.has, names)) else ()
        for name in sources:
            if (missing := table.missing(name)).any():
                problem, cure = "The proposed action is missing.", "Fill it in."
                raise table.error(missing.argmax(), name, problem, cure)
        return dict(zip(names, map(table.column, sources), strict=False))

    def _assignment(self, table: Source, uniform: Any) -> Assignment | None:
        if not self.holdout:
            return None
        roles = {role: self._role(table, role) for role in ("episode", "step")}
        seed = self.seed or 0
        assignment = Assignment.of(
            table, uniform, self.holdout, first_step=self.first_step, seed=seed, **roles
        )
        self.tally.totals["held_out"] += int(assignment.held_out.sum())
        return assignment

    def _role(self, table: Source, role: str) -> str | None:
        given = getattr(self, role)
        return role if given is None and table.has(role) else given or None

    def _generator(self, table: Source) -> np.random.Generator:
        """A seed alone would give the first row of every batch the same draw."""
        if self.seed is None:
            return np.random.default_rng()
        for name in filter(None, table.names):
            table.column(name)  # a frame's checksum covers only the columns that have been read
        earlier = self.tally.totals["rows"]
        return np.random.default_rng([self.seed % 2**64, int(table.checksum, 16), earlier])

    def _renamed(self, table: Source, added: list[str]) -> dict[str, str]:
        names = table.original_names
        pairs = zip(names, names_beside(names, [*added, *_RESERVED]), strict=True)
        return {old: new for old, new in pairs if old != new}

    def _result(self, renamed: dict[str, str], table: Source | None, added: Any) -> Applied:
        totals = ("rows", "held_out", "without_propensity", "out_of_scope", "unknown")
        return Applied(
            **{name: self.tally.totals[name] for name in totals},
            counts=dict(self.tally.counts),
            unknown_states=dict(self.tally.unknown_states),
            renamed=renamed,
            remark=self.policy.remark,
            table=table,
            added=added,
        )


def _like(policy: Policy, source: Any) -> Policy:
    """A table's action column may have the policy's name for it, or be called "action"."""
    names = policy.action_columns
    if not (isinstance(source, Policy) or is_saved(source) or str(source).startswith("always:")):
        source = open_table(source)
        names = names if all(map(source.has, names)) else ("action",)
    other = read_policy(source, action=names)
    if len(other.action_columns) != len(policy.action_columns):
        cure = f"Give both the action columns {', '.join(policy.action_columns)}."
        raise InputError("The two policies choose different things.", cure)
    return other
