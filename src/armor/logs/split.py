"""A log's training part, sealed off from the part that tests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Ints
from armor.kernel.order import Order, run_offsets
from armor.logs.log import Log
from armor.tables.columns import NumberColumn, Rows, TextColumn
from armor.tables.source import RowsSource

_AMPLE_PILOT_UNITS, _MOST_PILOT_UNITS = 300, 5000


class Split(NamedTuple):
    train: Log
    rest: Any  # to test on: a `Log`, or `Shards`
    more: Any = None  # `Shards` of further training episodes, if `train` is only their first


class _Uncopied(NamedTuple):
    episodes: int


@dataclass(frozen=True, eq=False)
class Units:
    """A log's units in the order in which they are used."""

    log: Log
    order: Order
    whole: int = 0  # the units of the whole log, if this is its first shard

    @classmethod
    def of(cls, log: Log, seed: int) -> Units:
        if log.design.in_time_order and log.time is not None:
            return cls(log, Order.by_time(log.time))
        return cls(log, Order.by_hash(log.unit_id, seed))

    def __len__(self) -> int:
        return len(self.order.position)

    def first(self, share: float, fewest: int = 0) -> int:
        """The units in this share of the order, and never fewer than a pilot.

        A pilot sets up the test of policies that were fixed in advance: 2% of the units, and at
        least 30 or `fewest` where the log can spare them.
        """
        units = self.whole or len(self)
        least = max(min(30, units // 5), min(fewest, units // 10), 1)
        pilot = min(max(self.order.before(0.02), least), _MOST_PILOT_UNITS)
        if len(self) < 2:
            raise InputError(
                "The log has only one independent episode or cluster.",
                "Log more; if rows are separate episodes, leave out --episode.",
                file=self.log.source.name,
            )
        return self.order.cut(max(self.order.before(share), pilot))

    def split(self, share: float, fewest: int = 0, columns: Sequence[str] = ()) -> Split:
        """With a `share` of 0, the training part is the pilot. It keeps these further `columns`."""
        if self.log.design.in_time_order:
            train, boundary = self.past(share, fewest)
            return Split(sealed(train, columns), began_from(self.log, boundary))
        first = self.first(share, fewest)
        return Split(sealed(self.part(0, first), columns), self.part(first))

    def pilot(self, columns: Sequence[str] = ()) -> Split:
        """`split(0)`, but with the rest only counted, since copying a large log is slow."""
        if self.log.design.in_time_order:
            return self.split(0, 0, columns)
        rest = _Uncopied(self.log.episodes - int(self.order.offsets[first := self.first(0)]))
        return Split(sealed(self.part(0, first), columns), rest)

    def past(self, share: float, fewest: int = 0) -> tuple[Log, float]:
        """In time order: the episodes that end before the test begins, and when that is.

        A logger that learns could pass the outcomes of test episodes on to any still running.
        """
        began, ended = self.log.time, self.log.end_time
        assert began is not None
        ended, order = began if ended is None else ended, self.order.episodes
        pilot_ends = np.quantile(ended[order[: self.first(0, fewest)]], 0.5, method="lower")
        boundary = max(began[order[self.first(share, fewest)]], np.nextafter(pilot_ends, np.inf))
        if boundary > began.max():
            problem = "All episodes run at once, and the logger may have learned as they ran."
            cure = "If it never changed, declare it with --logging-policy, or say --time ''."
            raise InputError(problem, cure, file=self.log.source.name)
        return self.log.take(order[ended[order] < boundary]), float(boundary)

    def part(self, start: int = 0, stop: int | None = None) -> Log:
        """These units' episodes, in order."""
        ends = self.order.offsets[[start, len(self) if stop is None else stop]]
        return self.log.take(self.order.episodes[slice(*ends)])


def pilot_units(log: Log) -> int:
    """A pilot for one given policy is larger if it has states or steps to learn a forecast from."""
    return _AMPLE_PILOT_UNITS if log.state.names or not log.one_step else 0


def began_from(log: Log, time: float) -> Log:
    assert log.time is not None
    return log.take(np.flatnonzero(log.time >= time))


def sealed(part: Log, columns: Sequence[str] = ()) -> Log:
    """The same episodes, with no way back to the rest of their source."""
    rows = _detached(part.rows([*columns, *part.logger.columns]))
    return replace(
        part,
        source=RowsSource(part.source.name, rows),
        origin=np.arange(part.steps),
        state=Rows({name: rows.columns[name] for name in part.state.names}, rows.size),
        next_state=part.next_state and _detached(part.next_state),
        adjust=part.adjust and _detached(part.adjust),
    )


def _detached(rows: Rows) -> Rows:
    """A column of text would otherwise keep the labels of the rows that it was taken from."""
    columns = dict(rows.columns)
    for name, column in columns.items():
        if not isinstance(column, NumberColumn):
            columns[name] = column = column.trimmed()
        if isinstance(column, TextColumn):
            columns[name] = replace(column, codes=column.codes.astype(np.int64))
    return Rows(columns, rows.size)


def unit_offsets(part: Log) -> Ints:
    """Where each unit starts among the episodes of a log that `Units.part` made."""
    return run_offsets(part.unit_id) if part.max_cluster_size else np.arange(part.episodes + 1)
