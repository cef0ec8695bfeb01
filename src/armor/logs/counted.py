"""A file of counts as the long file that it stands for, which can then be read in shards."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Ints, offsets_of
from armor.logs.episodes import Episodes
from armor.logs.formats.detect import open_log
from armor.logs.options import Scan
from armor.logs.population import counts_of
from armor.logs.roles import Roles
from armor.tables.columns import NumberColumn, Rows
from armor.tables.files import is_path
from armor.tables.source import RowsSource, Source
from armor.tables.stretches import Stretches

_MOST_LINES = 1_000_000  # of counts, which every shard carries with it
_MOST_EPISODES = 10**9


@dataclass(frozen=True, eq=False)
class Counted(Stretches):
    rows: Rows  # each with a count of 1, and repeated up to the next of `offsets`
    row_numbers: Ints

    @classmethod
    def read(cls, scan: Scan) -> Counted | None:
        """None unless it is one file whose rows are whole episodes."""
        if not is_path(scan.source):
            return None
        converted = open_log(scan.source, sheet=scan.reading.sheet)
        table, columns = converted.table, {}
        if converted.kind != "table" or len(table.files) != 1 or not 0 < table.size <= _MOST_LINES:
            return None
        if (roles := Roles.of(table, scan.reading)).episode or not roles.count:
            return None
        counts = counts_of(Episodes.of(table, roles), roles.count, _MOST_EPISODES)
        for name in filter(None, table.names):
            with suppress(InputError):
                columns[name] = table.column(name)
        columns[table.resolve(roles.count)] = NumberColumn(np.ones(table.size))
        return cls(
            name=table.name,
            files=(table.files[0].absolute(),),
            pieces=(),
            offsets=offsets_of(counts),
            stacked=False,
            rows=Rows(columns, table.size),
            row_numbers=np.array([table.row_number(row) for row in range(table.size)]),
        )

    def stretch(self, start: int, stop: int) -> Source:
        repeats = np.diff(np.clip(self.offsets, start, stop)).astype(np.int64)
        return RowsSource(self.name, self.rows.take(np.repeat(np.arange(len(repeats)), repeats)))

    def error(self, row: int, column: str | None, problem: str, cure: str) -> InputError:
        number = int(self.row_numbers[self._place(row)])
        return InputError(problem, cure, file=self.name, row=number, column=column)
