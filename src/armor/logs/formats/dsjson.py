"""Vowpal Wabbit's JSON events, as its decision service logs them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from armor.errors import InputError
from armor.logs.formats.converted import Converted, json_records, well_formed
from armor.logs.formats.events import Events, unsupported


def read(name: str, files: list[Path]) -> Converted:
    """An action is its place in `_multi`, from 0, and `p_<action>` holds its probability."""
    events, drop_rates, declared = Events(name), set(), True
    for file, line, event in json_records(files):
        try:
            with well_formed(file, "dsjson"):
                if why := _reason_to_skip(event, file, line):
                    events.left_out[why] += 1
                    continue
                drop_rates.add(float(event.get("pdrop", 0)))
                declared &= "p" in event
                events.add(file, line, _labels(event), dict(_features(event.get("c", {}), "")))
        except InputError as error:
            raise InputError(error.problem, error.cure, file=file, row=line) from None
        if len(drop_rates) > 1:
            problem = (
                "Events were dropped at different rates (`pdrop`), so they are not a fair sample."
            )
            raise InputError(problem, "Give events that share one rate.", file=file, row=line)
    return events.converted("dsjson", logging_policy="columns:p_" if declared else None)


def _reason_to_skip(event: Mapping[str, Any], file: str, line: int) -> str | None:
    if "_label_ca" in event:
        raise unsupported("continuous (cats)", file, line)
    if "_outcomes" in event or "_slots" in event.get("c", {}):
        raise unsupported("conditional (ccb) and slates", file, line)
    if event.get("_skipLearn") or event.get("pdrop") == 1:
        return "marked with `_skipLearn` or a `pdrop` of 1"
    return None if event.get("a") else "without actions"


def _labels(event: Mapping[str, Any]) -> dict[str, Any]:
    ranked = [int(action) - 1 for action in event["a"]]  # the chosen one first
    count = len(event.get("c", {}).get("_multi", ranked))
    chances = dict(zip(ranked, map(float, event["p"]), strict=True)) if "p" in event else {}
    cost = event.get("_label_cost")
    return {
        "action": float(event.get("_labelIndex", ranked[0])),
        "cost": float("nan" if cost is None else cost),
        "propensity": float(event.get("_label_probability", chances.get(ranked[0], "nan"))),
        "available": "|".join(map(str, range(count))),
        **{key: str(event[key]) for key in ("EventId", "Timestamp") if key in event},
        **{f"p_{action}": chance for action, chance in sorted(chances.items())},
    }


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
