"""From Parquet files to shards, in two rounds of tasks.

The first deals each stretch of rows out by the position of their units, which brings an episode's
rows together whichever files they were in. The second reads and checks each shard as any log is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import offsets_of
from armor.kernel.order import position_of, shuffled
from armor.logs.edits import NoEpisodeError
from armor.logs.episodes import Episodes, unit_ids
from armor.logs.formats.converted import Converted
from armor.logs.log import Log
from armor.logs.money import netted
from armor.logs.options import Reading
from armor.logs.question import Question
from armor.logs.read import log_from
from armor.logs.roles import Roles
from armor.logs.scratch import Scratch
from armor.logs.shards import Shard
from armor.logs.split import Units
from armor.tables.columns import Rows
from armor.tables.labels import Key
from armor.tables.stack import joined
from armor.tables.stretches import Excerpt, Stretches
from armor.tables.times import times_in


@dataclass(frozen=True)
class Checked:
    """What one shard holds. It has no `shard` if none of its rows count."""

    unmatched: Sequence[InputError]
    shard: Shard | None = None
    steps: int = 0
    actions: tuple[Key, ...] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class Scatter:
    files: Stretches
    reading: Reading
    roles: Roles
    question: Question
    columns: Sequence[str]  # to read
    kept: Sequence[str]  # those that policies and guardrails will ask for
    witnesses: Sequence[str]  # those that the first shard keeps, to show how the log was made
    shard_rows: int
    scratch: Scratch
    latest: float | None = None  # time in the whole log

    @property
    def numbers(self) -> range:
        """Of the stretches, and of the shards."""
        return range(ceil(self.files.size / self.shard_rows))

    def deal(self, stretch: int) -> float:
        """Write each shard's rows. Return their latest time, if --wait needs it."""
        start, count = stretch * self.shard_rows, len(self.numbers)
        stop = min(start + self.shard_rows, self.files.size)
        rows = self.files.stretch(start, stop).select(self.columns)
        table = Excerpt(self.files, rows, np.arange(start, stop))
        if self.roles.cluster and self.roles.episode:  # once dealt, two clusters' rows never meet
            episodes = Episodes.of(table, replace(self.roles, step=None))
            episodes.unit_ids(self.roles, self.reading.max_cluster_size)
        ids = unit_ids(table, self.roles, np.arange(table.size))
        position = position_of(shuffled(ids, self.question.seed))
        shard = np.minimum(position * count, count - 1).astype(np.min_scalar_type(count))
        order = np.argsort(shard, kind="stable")
        hands = np.split(order, offsets_of(np.bincount(shard, minlength=count))[1:-1])
        parcels = [(start + hand, rows.take(hand).trimmed()) for hand in hands]
        self.scratch.write(f"stretch-{stretch}", parcels)
        if self.reading.wait is None or self.roles.time is None:
            return 0.0
        return float(np.nanmax(times_in(table, self.roles.time, exact=True), initial=-np.inf))

    def check(self, number: int) -> Checked | None:
        """None if no row fell to this shard."""
        hands = [self.scratch.read(f"stretch-{stretch}", number) for stretch in self.numbers]
        hands = [hand for hand in hands if hand[1].size]
        if not hands:
            return None
        places = np.concatenate([own for own, _ in hands])
        columns = {name: joined([rows.columns[name] for _, rows in hands]) for name in self.columns}
        del hands
        table = Excerpt(self.files, Rows(columns, len(places)), places)
        unmatched = table.unmatched = list[InputError]()
        try:
            log = log_from(Converted(table), self.reading, self.latest)
        except NoEpisodeError as error:
            return Checked([*unmatched, error])
        self.question.check(log := netted(log, self.question))
        kept = [*self.kept, *(self.witnesses if number == 0 else ())]
        source = Excerpt(self.files, log.source.select(kept), places)
        units = Units.of(replace(log, source=source), self.question.seed)
        shard = self._saved(number, units.part(), len(units))
        return Checked(unmatched, shard, log.steps, log.actions, log.settings["notes"])

    def _saved(self, number: int, log: Log, units: int) -> Shard:
        self.scratch.write(name := f"shard-{number}", [log])
        end = (number + 1) / len(self.numbers)
        return Shard(self.scratch, name, end, range(log.episodes), units)
