"""Rows into episodes, and episodes into independent units."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Hashes, Ints, mix, offsets_of
from armor.logs.roles import Roles
from armor.tables.ids import hashes_of, ranks_of
from armor.tables.source import Source
from armor.tables.times import times_in

DONE = ("done", "dones", "terminal", "terminals", "terminated", "is_terminal")


@dataclass(frozen=True, eq=False)
class Episodes:
    """Episode i is rows `origin[offsets[i] : offsets[i + 1]]` of the table."""

    table: Source
    origin: Ints
    offsets: Ints

    @classmethod
    def of(cls, table: Source, roles: Roles) -> Episodes:
        rows = np.arange(table.size)
        if roles.episode is None:
            return cls(table, rows, np.arange(table.size + 1))
        cls(table, rows, rows).require(roles.episode, "episode's id")
        episode = ranks_of(table.column(roles.episode))
        lengths = np.bincount(episode)
        offsets = offsets_of(lengths[lengths > 0])
        if np.any(episode[1:] < episode[:-1]):
            rows = np.sort(episode << 32 | rows) & (2**32 - 1)  # a stable argsort, but quicker
        by_episode = cls(table, rows, offsets)
        if roles.step:
            return by_episode._by_step(roles.step)
        return by_episode._by_time(roles.time) if roles.time else by_episode

    @property
    def first_rows(self) -> Ints:
        return self.origin[self.offsets[:-1]]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From one value for each episode to one for each step."""
        return np.repeat(values, np.diff(self.offsets))

    def refuse(self, wrong: Bools, column: str | None, problem: str, cure: str) -> None:
        """Raise for the earliest row among the steps that are wrong, if any is."""
        if wrong.any():
            row = self.origin[wrong].min()
            if (others := int(wrong.sum()) - 1) > 0:
                count = f"{others:,}" if self.table.unmatched is None else f"at least {others:,}"
                problem += f" So it is in {count} other {'row' if others == 1 else 'rows'}."
            elif (
                self.table.files and "missing" in problem + cure and row in (0, self.table.size - 1)
            ):
                cure += " If this row holds units or totals, remove it."
            raise self.table.error(row, column, problem, cure)

    def require(self, column: str, what: str) -> None:
        if (missing := self.table.missing(column)).any():
            self.refuse(missing[self.origin], column, f"The {what} is missing.", "Fill it in.")

    def keep(self, kept: Bools) -> Episodes:
        offsets = offsets_of(np.diff(self.offsets)[kept])
        return Episodes(self.table, self.origin[self.spread(kept)], offsets)

    def _by_step(self, column: str) -> Episodes:
        step = self.table.numbers(column)[self.origin]
        whole = (np.abs(step) < 2**53) & (step == np.floor(step))
        self.refuse(
            ~whole, column, "The step is missing or not whole.", "Number the steps 0, 1, 2."
        )
        first = np.minimum.reduceat(step, self.offsets[:-1])
        place = (step + self.spread(self.offsets[:-1] - first)).astype(np.int64)
        origin = np.full(len(step), -1)
        if (place < self.spread(self.offsets[1:])).all():
            origin[place] = self.origin
        if (origin < 0).any():
            ordered, rise = self._sorted(step)
            cure = "Remove the repeated row, or give each episode an id of its own."
            ordered.refuse(rise == 0, column, "This step is repeated in its episode.", cure)
            cure = "Add the missing rows; or, if this column only orders the steps, use --time."
            ordered.refuse(rise > 1, column, "The step before this one is missing.", cure)
        ordered = Episodes(self.table, origin, self.offsets)
        if (start := first.min()) in (0, 1) and np.median(first) == start:
            late = np.zeros(len(step), dtype=bool)
            late[self.offsets[:-1]] = first > start
            problem = f"This episode lacks its first step: the others start at {start:g}."
            ordered.refuse(late, column, problem, "Add the missing rows, or renumber its steps.")
        return ordered

    def _by_time(self, column: str) -> Episodes:
        return self._sorted(self.times(column))[0]

    def _sorted(self, values: Floats) -> tuple[Episodes, Floats]:
        """Steps in the order of these values, and each one's rise from the step before."""
        order = np.lexsort((values, self.spread(self.offsets[:-1])))
        rise = np.diff(values[order], prepend=np.nan)
        rise[self.offsets[:-1]] = np.nan
        return Episodes(self.table, self.origin[order], self.offsets), rise

    def times(self, column: str, *, exact: bool = False) -> Floats:
        times = times_in(self.table, column, exact=exact)[self.origin]
        self.refuse(~np.isfinite(times), column, "The time is missing.", "Fill it in.")
        return times

    def truncated(self, column: str) -> Bools:
        """An episode is cut off if its last step is marked, alone or with all the others."""
        marks = np.nan_to_num(self.table.numbers(column)[self.origin])
        self.refuse((marks != 0) & (marks != 1), column, "This is not yes or no.", "Give 1 or 0.")
        last = marks[self.offsets[1:] - 1] == 1
        problem, cure = "The episode goes on after this cut.", "Give what follows its own id."
        self.refuse((marks == 1) & ~self.spread(last), column, problem, cure)
        return last

    def not_done(self, used: set[str]) -> tuple[Bools | None, str]:
        """From an unused column that marks the last steps of some episodes, the other episodes."""
        for name in (self.table.resolve(name) for name in DONE if self.table.has(name)):
            with suppress(InputError):
                marks = self.table.numbers(name)[self.origin]
                last = marks[self.offsets[1:] - 1]
                marked = np.isin(marks, (0, 1)).all() and marks.sum() == last.sum()
                if name not in used and marked and 0 < last.sum() < len(last):
                    return last == 0, name
        return None, ""

    def unit_ids(self, roles: Roles, max_cluster_size: int | None) -> Hashes:
        if roles.cluster and max_cluster_size:
            self._check_clusters(roles.cluster, max_cluster_size)
        return unit_ids(self.table, roles, self.first_rows)

    def _check_clusters(self, column: str, largest: int) -> None:
        self.require(column, "cluster's id")
        cluster = ranks_of(self.table.column(column))
        own = cluster[self.first_rows]
        problem, cure = "This episode lies in two clusters.", "Give all its steps one cluster."
        self.refuse(cluster[self.origin] != self.spread(own), column, problem, cure)
        sizes = np.bincount(own)[own]
        if sizes.max() > largest:
            raise self.table.error(
                self.first_rows[sizes.argmax()],
                column,
                f"This cluster has {sizes.max():,} episodes, over the declared {largest:,}.",
                "Raise --max-cluster-size to the most that any cluster could have.",
            )


def unit_ids(table: Source, roles: Roles, rows: Ints) -> Hashes:
    """A stable hash of each row's cluster, or else of its episode, or else of its place."""
    if column := roles.cluster or roles.episode:
        return hashes_of(table.column(column).take(rows))
    return mix(table.places(rows).astype(np.uint64))
