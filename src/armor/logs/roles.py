"""The reading options, matched to a table's columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from numbers import Real
from typing import Any

from armor.errors import InputError, suggest
from armor.logs.options import Reading
from armor.tables.labels import find_name, name_list
from armor.tables.source import Source

_SINGLE = ("episode", "step", "propensity", "truncated", "cluster", "time")
_NAMED = ("action", "reward", *_SINGLE)  # in a log that was made, not read, these need no option


@dataclass(frozen=True, kw_only=True)
class Roles:
    state: tuple[str, ...]
    adjust: tuple[str, ...] = ()
    next_state: tuple[str, ...]
    action: tuple[str, ...]
    reward: str
    available: str | None
    episode: str | None
    step: str | None
    propensity: str | None
    truncated: str | None
    cluster: str | None
    time: str | None
    weight: str | None = None
    count: str | None = None

    @classmethod
    def of(cls, table: Source, reading: Reading) -> Roles:
        if reading.reward and reading.cost:
            raise InputError("Both --reward and --cost are given.", "Give one of them.")
        state = _several(table, reading.state, "state")
        # A column named next_state goes with the one named state, and with no other.
        paired = reading.next_state is not None or state == ("state",)
        roles = cls(
            state=state,
            adjust=_several(table, reading.adjust or "", "adjust"),
            next_state=_several(table, reading.next_state, "next_state") if paired else (),
            action=_several(table, reading.action, "action") or (_required(table, "action"),),
            reward=_one(table, reading.cost or reading.reward, "reward")
            or _required(table, "reward"),
            available=_one(table, reading.available or "", "available"),
            weight=_one(table, reading.weight or "", "weight"),
            count=_one(table, reading.count or "", "count"),
            **{role: _one(table, getattr(reading, role), role) for role in _SINGLE},
        )
        roles._check(table, reading)
        return roles

    @property
    def columns(self) -> list[str]:
        named = (own if isinstance(own, tuple) else (own,) for own in vars(self).values())
        return [name for names in named for name in names if name]

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The columns that are not known until the action is chosen."""
        later = (*self.action, self.reward, *self.next_state, self.propensity, self.truncated)
        return tuple(name for name in later if name)

    def _check_timing(self, table: Source) -> None:
        later, states = (set(map(table.resolve, names)) for names in (self.outcomes, self.state))
        for name in self.state:
            if table.resolve(name) in later:
                problem = (
                    "A policy cannot look at this: it is not known until the action is chosen."
                )
                raise InputError(problem, "Take it out of --state.", file=table.name, column=name)
        for name in self.adjust:
            if table.resolve(name) in later:
                problem = "This is not known until the action is chosen, so it is no confounder."
                raise InputError(problem, "Take it out of --adjust.", file=table.name, column=name)
            if table.resolve(name) in states:
                problem = "This is in both --state and --adjust."
                cure = "Keep it in --state if the policy may read it, and else in --adjust."
                raise InputError(problem, cure, file=table.name, column=name)

    def _check_population(self, table: Source, largest: float | None) -> None:
        if largest is not None and not self.weight:
            raise InputError("--max-weight is given alone.", "Name a column with --weight.")
        if largest is not None and not (isinstance(largest, Real) and 0 < largest < 1e100):
            raise InputError(f"--max-weight is {largest}.", "Give a number above 0.")
        if self.count and self.cluster:
            problem = "Counted episodes are independent, and those of a cluster are not."
            raise InputError(problem, "Leave out --count, and give each episode its own row.")
        if self.count and table.resolve(self.count) in map(table.resolve, self.state):
            problem = "A policy cannot look at a count, which follows from the outcomes."
            raise InputError(problem, "Take it out of --state.", file=table.name, column=self.count)

    def _check(self, table: Source, reading: Reading) -> None:
        self._check_timing(table)
        self._check_population(table, reading.max_weight)
        if self.next_state and len(self.next_state) != len(self.state):
            raise InputError(
                f"--state has {len(self.state)} columns, and --next-state {len(self.next_state)}.",
                "Give one next-state column for each state column, in the same order.",
            )
        if self.step and not self.episode:
            raise InputError(
                "The log numbers its steps, but no column says which episode they belong to.",
                "Name that column with --episode; or, if rows are independent, add --step ''.",
                file=table.name,
                column=self.step,
            )
        size = reading.max_cluster_size
        if self.cluster and (size is None or size < 1):
            raise InputError(
                "Clusters need a declared largest size, which a log cannot reveal.",
                "Add --max-cluster-size with the most episodes that a cluster could have.",
                file=table.name,
                column=self.cluster,
            )
        if size is not None and not self.cluster:
            raise InputError("--max-cluster-size is given alone.", "Name a column with --cluster.")
        if reading.continuous and self.available:
            raise InputError(
                "--available needs discrete actions.", "Leave it out with --continuous."
            )


def used_columns(table: Source, settings: Mapping[str, Any]) -> set[str]:
    """The columns that these options give a role, as the table spells them."""
    roles = (*(part.name for part in fields(Roles)), "cost")
    given = (settings.get(role, role if role in _NAMED else ()) or () for role in roles)
    names = (name for each in given for name in ([each] if isinstance(each, str) else each))
    known = table.names
    return {find_name(name, known) or name for name in names}


def _one(table: Source, given: Any, role: str) -> str | None:
    if given is None:
        return role if table.has(role) else None
    if name := str(given).strip():
        table.resolve(name)
    return name or None


def _several(table: Source, given: Any, role: str) -> tuple[str, ...]:
    if given is None:
        return (role,) if table.has(role) else ()
    if isinstance(given, str) and given and table.has(given):
        return (given.strip(),)
    names: list[str] = []
    for pattern in name_list(given):
        known = () if table.has(pattern) else filter(None, table.names)
        names += [name for name in known if fnmatchcase(name.lower(), pattern.lower())] or [pattern]
    return tuple({table.resolve(name): name for name in names}.values())


def _required(table: Source, role: str) -> str:
    raise InputError(
        f"There is no column named {role!r}.",
        f"Name the {role}'s column with --{role}. {suggest(role, filter(None, table.names))}",
        file=table.name,
    )
