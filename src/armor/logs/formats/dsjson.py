"""Vowpal Wabbit's JSON events, plain or as its decision service logs them (dsjson)."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.logs.formats.converted import Converted, json_records, numbered_lines, well_formed
from armor.logs.formats.events import Events, unsupported
from armor.tables.columns import NumberColumn
from armor.tables.source import Edited

_WEIGHT = "1/(1-pdrop)"


def read(name: str, files: list[Path]) -> Converted:
    """An action is its place in `_multi`, from 0, and `p_<action>` holds its probability."""
    events, drop_rates, declared = Events(name), list[float](), True
    # As in Vowpal Wabbit, other lines, such as those of checkpoints, are passed over.
    lines = (line for line in numbered_lines(files) if line[2].startswith("{"))
    for file, line, given in json_records(lines):
        event = {key.lower() if key.startswith("_label") else key: x for key, x in given.items()}
        try:
            with well_formed(file, "dsjson"):
                if why := _reason_to_skip(event, file, line):
                    events.left_out[why] += 1
                    continue
                drop_rates.append(_drop_rate(event))
                labels = _plain_labels(event) if _is_plain(event) else _labels(event)
                declared &= any(key.startswith("p_") for key in labels)
                context = event if _is_plain(event) else event.get("c", {})
                events.add(file, line, labels, dict(_features(context, "")))
        except InputError as error:
            raise InputError(error.problem, error.cure, file=file, row=line) from None
    converted = events.converted("dsjson", logging_policy="columns:p_" if declared else None)
    return _weighted(converted, drop_rates) if len(set(drop_rates)) > 1 else converted


def _drop_rate(event: Mapping[str, Any]) -> float:
    if not 0 <= (rate := float(event.get("pdrop", 0))) < 1:
        raise InputError(f"`pdrop` is {rate:g}.", "Give the chance that the event was dropped.")
    return rate


def _weighted(converted: Converted, drop_rates: list[float]) -> Converted:
    """An event stands for itself and for those like it that were dropped."""
    weights = 1 / (1 - np.array(drop_rates))
    note = (
        "Events were dropped at different rates, which their weights undo. Unless --max-weight "
        f"says otherwise, no `pdrop` was above {max(drop_rates):g}."
    )
    return replace(
        converted,
        table=Edited(converted.table, {_WEIGHT: NumberColumn(weights)}),
        implied={**converted.implied, "weight": _WEIGHT, "max_weight": float(weights.max())},
        notes=(*converted.notes, note),
    )


def _is_plain(event: Mapping[str, Any]) -> bool:
    """Plain JSON has its features at the top, and dsjson under `c`."""
    return "_multi" in event or not ("c" in event or isinstance(event.get("a"), list))


def _reason_to_skip(event: Mapping[str, Any], file: str, line: int) -> str | None:
    if "_label_ca" in event:
        raise unsupported("continuous (cats)", file, line)
    if "_outcomes" in event or "_slots" in (event if _is_plain(event) else event.get("c", {})):
        raise unsupported("conditional (ccb) and slates", file, line)
    if event.get("_skipLearn") or event.get("pdrop") == 1:
        return "marked with `_skipLearn` or a `pdrop` of 1"
    if _is_plain(event):
        return None if _plain_labels(event) else "without a label"
    return None if event.get("a") else "without actions"


def _labels(event: Mapping[str, Any]) -> dict[str, Any]:
    ranked = [int(action) for action in event["a"]]  # the chosen one first
    first = 0 if 0 in ranked or event.get("_labelindex") == ranked[0] else 1
    ranked = [action - first for action in ranked]
    count = len(event.get("c", {}).get("_multi", ranked))
    action = event.get("_labelindex", ranked[0])
    chances = dict(zip(ranked, map(float, event["p"]), strict=True)) if "p" in event else {}
    if not chances.keys() <= set(range(count)):  # the user's own ids, not places
        chances = {}
    propensity = float(event.get("_label_probability", chances.get(action, "nan")))
    # Some joiners multiply in the chance that the event was kept, which is no part of the draw.
    kept = chances.get(action, 0) * (1 - float(event.get("pdrop", 0)))
    if action in chances and isclose(propensity, kept, rel_tol=1e-5):
        propensity = chances[action]
    cost = float("nan" if event.get("_label_cost") is None else event["_label_cost"])
    if abs(float(event.get("_original_label_cost", cost)) - cost) > 1e-6 * max(abs(cost), 1):
        raise InputError(
            "`_label_cost` differs from `_original_label_cost`, as in apprentice mode, where it "
            "rewards imitation and the action was not the one taken.",
            "Give events logged in online mode.",
        )
    return {
        "action": float(action),
        "cost": cost,
        "propensity": propensity,
        "available": "|".join(map(str, range(count))),
        **{key: str(event[key]) for key in ("EventId", "Timestamp") if key in event},
        **{f"p_{action}": chance for action, chance in sorted(chances.items())},
    }


def _plain_labels(event: Mapping[str, Any]) -> dict[str, Any]:
    """The label stands at the top, or in the chosen one of `_multi`. Empty if there is none."""
    actions = event.get("_multi", [])
    holders: list[tuple[Any, Any]] = [(event.get("_labelindex"), event), *enumerate(actions)]
    for place, holder in holders:
        own = {key.lower(): value for key, value in holder.items()}
        label = own.get("_label", {})
        if isinstance(label, str):
            label = dict(zip(("action", "cost", "probability"), label.split(":"), strict=False))
        label = {key.lower(): value for key, value in label.items()}
        label |= {key[7:]: value for key, value in own.items() if key.startswith("_label_")}
        if "probability" in label:
            return {
                "action": float(place if actions else label["action"]),
                "cost": float(label["cost"]),
                "propensity": float(label["probability"]),
                **({"available": "|".join(map(str, range(len(actions))))} if actions else {}),
            }
    return {}


def _features(node: Any, path: str) -> Iterator[tuple[str, float | str]]:
    """Keys that start with an underscore are not shared context."""
    if isinstance(node, dict):
        for key, value in node.items():
            if not key.startswith("_"):
                yield from _features(value, f"{path}.{key}" if path else key)
    elif isinstance(node, list):
        for place, item in enumerate(node):
            alone = len(node) == 1 and isinstance(item, dict)
            yield from _features(item, path if alone else f"{path}_{place}")
    elif node is not None:
        yield path, node if isinstance(node, str) else float(node)
