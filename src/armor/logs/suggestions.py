"""Guesses at which column holds what, from names first and contents second."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from armor.errors import InputError
from armor.logs.options import Reading
from armor.tables.columns import NumberColumn
from armor.tables.ids import ranks_of
from armor.tables.labels import name_list
from armor.tables.source import Source
from armor.tables.times import times_in

MOST_LABELS = 100  # in a text column that is suggested as state

_FEWEST_TAKERS = 30
# Words in a column's name, the most telling first.
_WORDS = {
    "propensity": ("propensity|pscore|propensities", "prob|probability|p|chance|pi"),
    "action": (
        r"actions?|assign\w*|randomi[sz]\w*|allocat\w*|arm|variant",
        "treatments?|interventions?",
        r"offers?|messages?|treat\w*|trt|rx\w*|doses?|drug|decision|choice|chosen",
        "items?|articles?|ad|campaign|coupon|discount|lesson|condition|group",
    ),
    "reward": (
        "rewards?|outcomes?",
        r"click\w*|conver\w+|bought|purchase\w*|revenue|profit|success|surviv\w+|payoff|voted?",
        r"y|respon\w+|result|recover\w+|retained|sales?|won",
    ),
    "cost": ("costs?|loss|regret|died|death|dead|mortality|churn(ed)?",),
    "episode": (
        "episodes?|eps|traj(ectory)?|session|stay|admission",
        "user|customer|patient|subject|student|person|participant|client|player|who|id",
    ),
    "step": ("steps?|t|timestep|turn|stage|bloc", "round|visit|period|week|day|month"),
    "time": ("time|timestamp|date|datetime|ts|when",),
    "cluster": ("cluster|household|family|user|customer|patient",),
    "context": ("states?|features?|context|obs|x|position",),
}
_ROLES = (
    "action",
    "reward",
    "cost",
    "episode",
    "step",
    "propensity",
    "truncated",
    "cluster",
    "time",
    "available",
    "next_state",
)


@dataclass(frozen=True)
class Profile:
    name: str
    kind: Literal["numbers", "text"]
    distinct: int
    missing: int
    examples: tuple[str, ...]


def profile(table: Source, name: str) -> Profile:
    column, missing = table.column(name), table.missing(name)
    distinct = np.count_nonzero(np.bincount(ranks_of(column)[~missing]))
    first = column.take(np.flatnonzero(~missing)[:200])
    codes, labels = first.labels
    examples = tuple(labels[code][:40] for code in list(dict.fromkeys(codes.tolist()))[:3])
    numeric = isinstance(column, NumberColumn) or column.numbers is not None
    return Profile(
        name, "numbers" if numeric else "text", int(distinct), int(missing.sum()), examples
    )


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_named_as_outcome(name: str) -> bool:
    pattern = "|".join((*_WORDS["reward"], *_WORDS["cost"]))
    return any(re.fullmatch(pattern, word) for word in words_of(name))


class Guesser:
    """Fills in the roles that neither an option nor a column's exact name has settled."""

    def __init__(self, table: Source, profiles: list[Profile], reading: Reading) -> None:
        self._table, self._reading = table, reading
        self._order = {column.name: place for place, column in enumerate(profiles)}
        self.guesses: dict[str, Any] = {}
        self.consequences: dict[str, str] = {}  # columns that followed the action, and the sign
        named = [name for role in (*_ROLES, "state") for name in self._columns(role)]
        taken = {table.resolve(name) for name in named if table.has(name)}
        self._free = [column for column in profiles if column.name not in taken and column.distinct]

    def guess_roles(self) -> None:
        if self._reading.logging_policy is None:
            self._pick("propensity", (c for c in self._named("propensity") if self._is_chance(c)))
        few = self._table.size if self._reading.continuous else max(1000, self._table.size // 20)
        named = (c for c in self._named("action") if 1 < c.distinct <= few)
        self._pick("action", (c for c in named if not self._has_dates(c)))
        self._prefer_the_offer()
        if not (self._columns("reward") or self._reading.cost):
            self._pick("reward", filter(self._has_numbers, self._named("reward")))
        if not self._columns("reward"):
            if self._table.has("cost") and not self._reading.cost:
                self.guesses["cost"] = "cost"
            self._pick("cost", filter(self._has_numbers, self._named("cost")))
        if not (self._columns("reward") or self._columns("cost")):
            later = [
                c for c in self._free if self._is_late(c) and not c.missing and c.distinct == 2
            ]
            self._pick("reward", filter(self._is_yes_or_no, later))
        self._pick("episode", filter(self._is_id, self._named("episode")))
        if self._columns("episode"):
            self._pick("step", filter(self._numbers_steps, self._named("step")))
            if not self._columns("step"):
                self._pick("time", filter(self._has_times, self._named("time")))

    def _prefer_the_offer(self) -> None:
        """If one yes-or-no column must hold for the action to be taken, that was the one drawn.

        Who takes up an offer is not random, so only the offer itself can be the action.
        """
        if "action" not in self.guesses or self._columns("propensity"):
            return
        taken = ranks_of(self._table.column(self.guesses["action"]))
        for column in (c for c in self._free if c.distinct == 2 and not self._is_late(c)):
            counts = np.bincount(
                2 * (taken > 0) + (ranks_of(self._table.column(column.name)) > 0), None, 4
            )
            if taken.max() == 1 and counts[2] == 0 and min(counts[[0, 1, 3]]) >= _FEWEST_TAKERS:
                self.consequences[self.guesses["action"]] = (
                    f"it is never taken without {column.name}"
                )
                self.guesses["action"] = column.name
                self._free.remove(column)
                return

    def _has_dates(self, column: Profile) -> bool:
        return any(
            re.fullmatch(f"{_WORDS['time'][0]}|at|by", word) for word in words_of(column.name)
        )

    def may_be_to_blame(self, error: InputError) -> bool:
        """Whether a guess, or the lack of one, may have caused the error."""
        if error.column is None:
            return not (
                self._columns("action") and (self._columns("reward") or self._columns("cost"))
            )
        return any(error.column in name_list(names) for names in self.guesses.values())

    def has_clusters(self) -> bool:
        return bool(self._columns("cluster"))

    def shared_ids(self) -> list[str]:
        """Columns that may tie episodes together."""
        return (
            []
            if self.has_clusters()
            else [c.name for c in self._named("cluster") if self._is_id(c)]
        )

    def state_candidates(self) -> list[str]:
        """Exports tend to list what was known, then the action, then what followed."""
        others = {
            c.name for role in ("time", "propensity") for c in self._named(role) if c.distinct > 24
        }
        others |= {
            c.name
            for c in self._named("episode")
            if c.distinct > self._table.size / 2 or self._is_id(c)
        }
        usable = [
            column
            for column in self._free
            if column.name not in others
            and column.distinct > 1
            and (column.kind == "numbers" or column.distinct <= MOST_LABELS)
            and not self._counts_rows(column)
        ]
        context = set(self._named("context"))
        early = [column for column in usable if column in context or not self._is_late(column)]
        outcomes = {*self._named("reward"), *self._named("cost"), *self._named("action")}
        return [column.name for column in early or (c for c in usable if c not in outcomes)]

    def _columns(self, role: str) -> tuple[str, ...]:
        given = self.guesses.get(role, getattr(self._reading, role))
        if given is None:
            return (role,) if role != "cost" and self._table.has(role) else ()
        return name_list(given)

    def _named(self, role: str) -> Iterator[Profile]:
        for pattern in map(re.compile, _WORDS[role]):
            fitting = (c for c in self._free if any(map(pattern.fullmatch, words_of(c.name))))
            yield from sorted(fitting, key=lambda column: len(words_of(column.name)))

    def _pick(self, role: str, candidates: Iterator[Profile]) -> None:
        unsettled = getattr(self._reading, role) is None and not self._columns(role)
        if unsettled and (column := next(candidates, None)):
            self.guesses[role] = column.name
            self._free.remove(column)

    def _is_late(self, column: Profile) -> bool:
        actions = [
            self._table.resolve(name) for name in self._columns("action") if self._table.has(name)
        ]
        return bool(actions) and self._order[column.name] > self._order[actions[0]]

    def _numbers(self, column: Profile) -> Any:
        try:
            return self._table.numbers(column.name)
        except InputError:
            return None

    def _has_numbers(self, column: Profile) -> bool:
        return self._numbers(column) is not None

    def _is_yes_or_no(self, column: Profile) -> bool:
        values = self._numbers(column)
        return values is not None and bool(np.isin(values, (0, 1)).all())

    def unused_times(self) -> list[str]:
        return [] if self._columns("time") else [c.name for c in self._named("time")]

    def _is_chance(self, column: Profile) -> bool:
        values = self._numbers(column)
        if values is None or not np.nanmin(np.append(values, 1)) > 0:
            return False
        return self._reading.continuous or not (values > 1).any()

    def _has_times(self, column: Profile) -> bool:
        try:
            return bool(np.isfinite(times_in(self._table, column.name)).all())
        except InputError:
            return False

    def _is_id(self, column: Profile) -> bool:
        """Its values repeat, and its name is an id's: `user` or `user_id`, but not `user_age`."""
        last = words_of(column.name)[-1]
        telling = any(
            re.fullmatch(words, last)
            for words in (*_WORDS["episode"], *_WORDS["cluster"], "no|nr|number|key|uuid")
        )
        return telling and not column.missing and 1 < column.distinct < self._table.size

    def _counts_rows(self, column: Profile) -> bool:
        values = self._table.column(column.name).numbers
        return (
            values is not None
            and column.distinct == len(values) > 9
            and bool((np.diff(values) == 1).all())
        )

    def _numbers_steps(self, column: Profile) -> bool:
        if (step := self._numbers(column)) is None or not np.isfinite(step).all():
            return False
        episode = ranks_of(self._table.column(self._columns("episode")[0]))
        order = np.lexsort((step, episode))
        return bool(((np.diff(step[order]) == 1) | (np.diff(episode[order]) != 0)).all())
