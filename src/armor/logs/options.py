"""How to read a log. These are `read_log`'s keywords and every command's reading options."""

from dataclasses import dataclass
from typing import Any, Literal

from armor.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Which column holds what. A column named like an option needs none; '' leaves it unused.

    Parameters
    ----------
    state
        The columns that a policy may look at, as A,B,C or a pattern like 'obs_*'.
    adjust
        Columns known before the action, used against confounding and noise. No policy reads them.
    action
        The column of the action taken, or several as A,B.
    reward
        The column of the reward; more is better.
    cost
        In place of --reward, a column in which less is better.
    episode
        The column of the episode's id. Without one, each row is an episode.
    step
        The column that numbers an episode's steps.
    propensity
        The column of the probability with which the action was taken.
    logging_policy
        The policy that made the log: a file, uniform, uniform:A,B,C or columns:PREFIX.
    next_state
        The columns of the state after the step, in the order of --state.
    truncated
        The column that marks an episode as cut off rather than ended.
    cluster
        The column of an id that dependent episodes share, such as a household's.
    max_cluster_size
        The most episodes that any cluster could have.
    weight
        The column of each episode's weight in the population, such as 1 over its chance of being
        sampled.
    max_weight
        The most that any episode could weigh.
    count
        The column that says how many like episodes each one stands for.
    time
        The column of each step's date or time.
    available
        The column that lists the actions open at each step, as a|b|c.
    continuous
        Actions are numbers on a scale, and propensities are densities.
    missing_reward
        worst, to resolve each missing outcome against the new policy; or the number that it means.
    min_propensity
        Every open action had at least this chance. It tightens the test without a logging policy.
    wait
        Leave out episodes that began less than this long before the log's end: 7d, 12h or a number.
    sheet
        The workbook's sheet.
    where
        Keep only the episodes that start with, say, size=1, site=A,B or age>=65. Repeatable.
    recode
        Replace labels in a column that is not a state, as outcome:won=1,lost=0. Repeatable.
    """

    state: str | None = None
    adjust: str | None = None
    action: str | None = None
    reward: str | None = None
    cost: str | None = None
    episode: str | None = None
    step: str | None = None
    propensity: str | None = None
    logging_policy: str | None = None
    next_state: str | None = None
    truncated: str | None = None
    cluster: str | None = None
    max_cluster_size: int | None = None
    weight: str | None = None
    max_weight: float | None = None
    count: str | None = None
    time: str | None = None
    available: str | None = None
    continuous: bool = False
    missing_reward: float | Literal["worst"] | None = None
    min_propensity: float | None = None
    wait: float | str | None = None
    sheet: str | None = None
    where: tuple[str, ...] = ()
    recode: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Sharding:
    """How a large log is cut up.

    Parameters
    ----------
    shard_rows
        About how many rows each task holds in memory. A log over four times this is cut up.
    scratch
        A folder for the shards, on a disk or at a URL such as s3://bucket/tmp, which every worker
        must see. By default, the temporary folder.
    """

    shard_rows: int = 1_000_000
    scratch: str | None = None

    def __post_init__(self) -> None:
        if self.shard_rows < 1000:
            raise InputError(f"--shard-rows is {self.shard_rows}.", "Give 1,000 or more.")


@dataclass(frozen=True, eq=False)
class Scan:
    """A log that has been named but not read."""

    source: Any
    reading: Reading
    sharding: Sharding
