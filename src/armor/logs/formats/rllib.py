"""RLlib's offline data: sample batches as JSON, and columnar Parquet."""

from pathlib import Path
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.logs.formats.converted import (
    Converted,
    are_amounts,
    family,
    json_records,
    numbered_lines,
    well_formed,
)
from armor.tables.columns import NumberColumn
from armor.tables.frames import Frame
from armor.tables.ids import ranks_of
from armor.tables.source import Edited, Source

_COLUMNS = ("eps_id", "t", "obs", "new_obs", "actions", "rewards", "action_prob", "action_logp")
_ENDINGS = ("terminateds", "dones")


def is_rllib(table: Source) -> bool:
    if table.names == ("item",) and table.files:
        problem = "This looks like RLlib's episode format, whose rows are packed objects."
        raise InputError(problem, "Record with output_write_episodes=False.", file=table.name)
    return {"eps_id", "rewards"} <= set(table.names) and bool(family(table, "actions"))


def from_json(name: str, files: list[Path]) -> Converted:
    columns: dict[str, list[Any]] = {}
    policies: set[str] = set()
    agents: set[Any] = set()
    for file, line, record in json_records(numbered_lines(files)):
        with well_formed(name, "RLlib"):
            batches = record.get("policy_batches", {"": record})
            policies |= set(batches)
            agents |= {agent for own in batches.values() for agent in own.get("agent_index", [])}
        if len(policies) > 1 or len(agents) > 1:
            problem = "RLlib's batches of several agents are not supported."
            raise InputError(problem, "Export one agent's SampleBatch.", file=file, row=line)
        batch: dict[str, Any] = next(iter(batches.values()), {})
        for key in filter(batch.__contains__, (*_COLUMNS, *_ENDINGS, "truncateds")):
            if isinstance(batch[key], str):
                raise _pickled(file, key)
            with well_formed(name, "RLlib"):
                columns.setdefault(key, []).extend(batch[key])
    with well_formed(name, "RLlib"):
        return from_table(Frame(columns, name))


def from_table(table: Source) -> Converted:
    for key in ("obs", "new_obs", "actions"):
        if family(table, key) == (key,) and table.column(key).numbers is None:
            raise _pickled(table.name, key)
    _check_ends(table)
    added = {}
    if ending := next(filter(table.has, _ENDINGS), None):
        episode = ranks_of(table.column("eps_id"))
        ended = np.bincount(episode, table.numbers(ending) == 1) > 0
        added["truncated"] = NumberColumn((~ended[episode]).astype(np.int64))
    if table.has("action_logp") and not table.has("action_prob"):
        with np.errstate(over="ignore"):
            added["action_prob"] = NumberColumn(np.exp(table.numbers("action_logp")))
    table = Edited(table, added)
    implied = {
        "episode": "eps_id",
        "step": "t" if table.has("t") else None,
        "state": family(table, "obs"),
        "next_state": family(table, "new_obs"),
        "action": family(table, "actions"),
        "reward": "rewards",
        "propensity": "action_prob" if table.has("action_prob") else None,
        "continuous": are_amounts(table, family(table, "actions")),
    }
    return Converted(table, "RLlib", implied)


def _check_ends(table: Source) -> None:
    """A recorder that writes its buffer again repeats episodes under their old ids."""
    flags = [table.numbers(key) == 1 for key in (*_ENDINGS, "truncateds") if table.has(key)]
    if not flags:
        return
    episode = ranks_of(table.column("eps_id"))
    order = np.lexsort((table.numbers("t") if table.has("t") else np.arange(table.size), episode))
    goes_on = np.any(flags, axis=0)[order[:-1]] & (np.diff(episode[order]) == 0)
    if goes_on.any():
        problem = "This step follows the end of its episode, as when a buffer is written twice."
        cure = "Keep each step once, or give each episode an id of its own."
        raise table.error(order[1:][goes_on].min(), "eps_id", problem, cure)


def _pickled(file: str, column: str) -> InputError:
    return InputError(
        "This column is pickled, and unpickling runs whatever code a file holds.",
        "Record the data with output_compress_columns=[].",
        file=file,
        column=column,
    )
