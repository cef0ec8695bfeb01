"""The reading options as keywords, for editors and type checkers. `Reading` describes each."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

from armor.logs.options import Reading, Scan, Sharding
from armor.options import keywords, split_options

Names: TypeAlias = str | Sequence[str]
LogLike: TypeAlias = Any  # a `Log`, a `Scan`, a path, a data frame or a dict of columns
PolicyLike: TypeAlias = Any  # a `Policy`, a path, a table, a text like "always:B", or a model


class ReadingKeywords(TypedDict, total=False):
    state: Names | None
    adjust: Names | None
    action: Names | None
    reward: str | None
    cost: str | None
    episode: str | None
    step: str | None
    propensity: str | None
    logging_policy: PolicyLike
    next_state: Names | None
    truncated: str | None
    cluster: str | None
    max_cluster_size: int | None
    time: str | None
    available: str | None
    continuous: bool
    missing_reward: float | Literal["worst"] | None
    min_propensity: float | None
    wait: float | str | None
    sheet: str | None
    where: Names
    recode: Names
    weight: str | None
    max_weight: float | None
    count: str | None


class ScanKeywords(ReadingKeywords, total=False):
    shard_rows: int
    scratch: str | PathLike[str] | None


def as_scan(source: Any, options: Mapping[str, Any]) -> Scan:
    """The source with these keywords, which win over any that it has been given."""
    if isinstance(source, Scan):
        source, options = source.source, keywords(source.reading, source.sharding) | dict(options)
    return Scan(source, *split_options(options, Reading, Sharding))
