"""Whom the episodes stand for: --weight, and --count."""

from dataclasses import replace

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Ints, mix, offsets_of
from armor.kernel.order import position_of
from armor.logs.episodes import Episodes
from armor.logs.log import Log

MOST_ROWS = 50_000_000  # of a log in memory
_SALT = np.uint64(0x5DEECE66D1CE4E5B)  # so that who is drawn says nothing of who trains


def weights_of(episodes: Episodes, column: str, largest: float | None) -> Floats:
    weights = _by_episode(episodes, column, "weight")
    if largest is None:
        raise InputError(
            "Weights need a declared largest value, which a log cannot reveal: the largest here "
            f"is {weights.max():g}, but a rare episode may have more.",
            "Add --max-weight with the most that any episode could weigh.",
            file=episodes.table.name,
            column=column,
        )
    problem, cure = f"The weight is over the declared {largest:g}.", "Raise --max-weight."
    episodes.refuse(episodes.spread(weights > largest), column, problem, cure)
    return weights


def counts_of(episodes: Episodes, column: str, most: int = MOST_ROWS) -> Ints:
    counts = _by_episode(episodes, column, "count")
    cure = "Give how many episodes this one stands for. For a share of a population, use --weight."
    episodes.refuse(episodes.spread(counts % 1 > 0), column, "The count is not whole.", cure)
    if (rows := counts @ np.diff(episodes.offsets)) > most:
        raise InputError(
            f"The counts stand for {rows:,.0f} rows, and may stand for {most:,}.",
            "Count a random sample of the episodes."
            + " Or give a file of one-step counts, which is read in shards." * (most == MOST_ROWS),
            file=episodes.table.name,
            column=column,
        )
    return counts.astype(np.int64)


def counted(episodes: Episodes, column: str | None) -> Episodes:
    """Without those that stand for none."""
    return episodes.keep(counts_of(episodes, column) > 0) if column else episodes


def _by_episode(episodes: Episodes, column: str, what: str) -> Floats:
    values = episodes.table.numbers(column)[episodes.origin]
    problem = f"The {what} is missing, negative or infinite."
    episodes.refuse(~((values >= 0) & (values < 1e100)), column, problem, "Give 0 or more.")
    own = values[episodes.offsets[:-1]]
    problem, cure = f"The {what} changes within the episode.", "Give all its steps the same."
    episodes.refuse(values != episodes.spread(own), column, problem, cure)
    if not own.any():
        problem, cure = f"Every {what} is 0.", "Name another column."
        raise InputError(problem, cure, file=episodes.table.name, column=column)
    return own


def expanded(log: Log, column: str) -> Log:
    """Each episode as often as its count says. A row gets the id that it would have in full."""
    counts = log.numbers(column)[log.offsets[:-1]].astype(np.int64)
    if log.one_step:
        every = np.clip(np.nan_to_num(log.source.numbers(column)), 0, MOST_ROWS).astype(np.int64)
        first = offsets_of(every)[log.origin].astype(np.uint64)
    else:
        first = log.unit_id
    ids = np.repeat(first - offsets_of(counts)[:-1].astype(np.uint64), counts)
    ids += np.arange(len(ids), dtype=np.uint64)
    return replace(log.take(np.repeat(np.arange(log.episodes), counts)), unit_id=mix(ids))


def shares_of(log: Log) -> Floats:
    """Each episode's weight over the declared largest."""
    if log.weight is None or log.max_weight is None:
        return np.ones(log.episodes)
    return log.weight / log.max_weight


def representative(log: Log, largest: float | None = None) -> Log:
    """An unweighted sample of the population, by rejection (von Neumann, 1951).

    Each episode stays with a chance of its weight over `largest`, by default the log's largest.
    If none does, the heaviest stands in.
    """
    if log.weight is None:
        return log
    kept = drawn(log, largest)
    chosen = np.flatnonzero(kept) if kept.any() else np.array([log.weight.argmax()])
    return replace(log.take(chosen), weight=None, max_weight=None)


def thinned_for_a_test(log: Log) -> Log:
    """For a method that knows no weights. Its guarantee then holds for the population."""
    if log.weight is None or log.max_weight is None:
        return log
    if (kept := int(drawn(log, log.max_weight).sum())) < 2:
        raise InputError(
            "This method keeps each episode with a chance of its weight over --max-weight, and "
            "too few are left.",
            "Lower --max-weight, or use the default method.",
            file=log.source.name,
        )
    return representative(log, log.max_weight).noting(
        f"This method takes no weights, so it used {kept:,} of the {log.episodes:,} episodes, "
        "each kept with a chance of its weight over --max-weight."
    )


def drawn(log: Log, largest: float | None = None) -> Bools:
    """The episodes of `representative`."""
    if log.weight is None:
        return np.full(log.episodes, True)
    ids = log.unit_id if log.episode_id is None else log.episode_id
    return position_of(mix(ids ^ _SALT)) * (largest or log.weight.max()) < log.weight
