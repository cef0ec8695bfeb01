"""RLlib's offline data: sample batches as JSON, and columnar Parquet."""

from pathlib import Path
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.logs.formats.converted import Converted, are_amounts, family, json_records, well_formed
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
    for file, line, batch in json_records(files):
        if batch.get("type") != "SampleBatch":
            problem = f"RLlib's {str(batch.get('type'))[:40]} is not supported."
            raise InputError(problem, "Export one agent's SampleBatch.", file=file, row=line)
        for key in filter(batch.__contains__, (*_COLUMNS, *_ENDINGS)):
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


def _pickled(file: str, column: str) -> InputError:
    return InputError(
        "This column is pickled, and unpickling runs whatever code a file holds.",
        "Record the data with output_compress_columns=[].",
        file=file,
        column=column,
    )
