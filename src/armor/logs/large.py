"""Opening a log for a job that can work shard by shard."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from armor.errors import InputError
from armor.logs.counted import Counted
from armor.logs.edits import edited_columns
from armor.logs.episodes import DONE
from armor.logs.formats.rllib import is_rllib
from armor.logs.holdout_steps import MARKS
from armor.logs.identities import id_like, is_measured
from armor.logs.log import Log
from armor.logs.options import Scan
from armor.logs.periods import clock_like
from armor.logs.policy import columns_read_by
from armor.logs.question import Question
from armor.logs.read import read_log, scan_log
from armor.logs.roles import Roles, used_columns
from armor.logs.scatter import Checked, Scatter
from armor.logs.scratch import Scratch
from armor.logs.shards import Sharded
from armor.logs.shares import check_shares
from armor.options import recorded
from armor.tables.files import combined, digest_of, is_path
from armor.tables.labels import in_order
from armor.tables.source import Source
from armor.tables.stretches import Stretches
from armor.workers import mapped, threads

_FEWEST_SHARDS = 4  # a smaller log is read whole


@contextmanager
def open_in_shards(
    log: Any,
    question: Question,
    executor: Any,
    *,
    shardable: bool,
    policies: Sequence[Any],
    columns: Sequence[str] | Callable[[Source], Sequence[str]] = (),
    weighs: bool = True,
) -> Iterator[tuple[Log, Sharded | None]]:
    """The whole log and None; or, for a large one, its first shard and all of them.

    Shards keep only these further `columns`, and those that these `policies` read. A weighted
    log is read whole unless the job `weighs` episodes itself.
    """
    scan = log if isinstance(log, Scan) else scan_log(log)
    fewest = _FEWEST_SHARDS * scan.sharding.shard_rows
    files: Stretches | None = None
    if shardable and not scan.reading.continuous and (weighs or not scan.reading.weight):
        files = Counted.read(scan) if scan.reading.count else Stretches.of(scan.source, fewest)
    large = files is not None and files.size > fewest
    sample = files.stretch(0, 1000) if files and large else None
    if not (files and sample) or is_rllib(sample):
        yield read_log(scan), None
        return
    kept = [*(columns(sample) if callable(columns) else columns)]
    kept += filter(None, [question.price_column])
    for policy in (*policies, scan.reading.logging_policy):
        kept += columns_read_by(policy, sample)
    with ExitStack() as stack:
        scratch = stack.enter_context(Scratch.within(scan.sharding.scratch))
        executor = executor or stack.enter_context(threads())
        sharded = _sharded(scan, _scatter(scan, files, sample, question, kept, scratch), executor)
        yield sharded.head, sharded


def _scatter(
    scan: Scan,
    files: Stretches,
    sample: Source,
    question: Question,
    kept: list[str],
    scratch: Scratch,
) -> Scatter:
    reading, roles = scan.reading, Roles.of(sample, scan.reading)
    if is_path(spec := reading.logging_policy) and Path(str(spec)).exists():
        reading = replace(reading, logging_policy=str(Path(str(spec)).absolute()))
    used = used_columns(sample, recorded(roles))
    ids = id_like(sample, used - set(roles.state))
    witnesses = [name for name in ids if not is_measured(sample.column(name))]
    checked = [*witnesses, *clock_like(sample, used), *filter(sample.has, (*MARKS, *DONE))]
    wanted = set(map(sample.resolve, [*roles.columns, *edited_columns(reading), *kept, *checked]))
    return Scatter(
        files=files,
        reading=reading,
        roles=roles,
        question=question,
        columns=[name for name in sample.names if name in wanted],
        kept=list(dict.fromkeys(map(sample.resolve, kept))),
        witnesses=witnesses,
        shard_rows=scan.sharding.shard_rows,
        scratch=scratch,
    )


def _sharded(scan: Scan, scatter: Scatter, executor: Any) -> Sharded:
    digests = list(mapped(digest_of, scatter.files.files, executor, "Taking the checksum"))
    latest = max(mapped(scatter.deal, scatter.numbers, executor, "Reading the log"))
    scatter = replace(scatter, latest=latest)
    found = list(filter(None, mapped(scatter.check, scatter.numbers, executor, "Checking the log")))
    for stretch in scatter.numbers:
        scatter.scratch.remove(f"stretch-{stretch}")
    filled = _agreed(found, scan)
    parts = [each.shard for each in filled if each.shard]
    head = parts[0].load(in_order(key for each in filled for key in each.actions))
    head.source.checksum = combined(digests)
    settings = {**head.settings, "notes": [*dict.fromkeys(n for e in filled for n in e.notes)]}
    if is_path(scan.reading.logging_policy):
        settings["logging_policy"] = str(scan.reading.logging_policy)
    check_shares(head := replace(head, settings=settings))
    steps = sum(each.steps for each in filled)
    return Sharded(head, parts, steps, scatter.question.seed, executor)


def _agreed(found: list[Checked], scan: Scan) -> list[Checked]:
    """The shards that hold episodes, after the checks that no one shard could make."""
    filled = [each for each in found if each.shard]
    for error in found[0].unmatched:
        if all(error.problem in (other.problem for other in each.unmatched) for each in found):
            raise error
    if not filled:
        raise found[0].unmatched[-1]
    spec = scan.reading.logging_policy
    if isinstance(spec, str) and spec == "uniform" and len({each.actions for each in filled}) > 1:
        problem = "Some actions are too rare for a uniform logger."
        raise InputError(problem, "Check the log, or list them: --logging-policy uniform:A,B,C.")
    return filled
