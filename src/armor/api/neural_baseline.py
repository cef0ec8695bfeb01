"""The further kinds of baseline that the neural search takes: clones, functions and controllers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from armor.api.method import Method
from armor.errors import InputError
from armor.inference.baseline import baseline_for
from armor.logs.log import Log
from armor.logs.read import read_log
from armor.logs.split import Units
from armor.models.encoding import is_measurement
from armor.models.neural.space import state_columns
from armor.policies.base import Policy
from armor.policies.coding import numbers_in
from armor.policies.controller import Controller
from armor.search.neural import Neural

_CLONED = "The baseline is a network that imitates {}, and may act differently."
_APART = "The demonstrations were not chosen from this log."


@dataclass(frozen=True)
class Baseline:
    policy: Policy
    name: str
    assumptions: tuple[str, ...] = ()
    demonstrations: Log | None = None

    @classmethod
    def of(
        cls, log: Log, method: Method, settings: Neural, seed: int, share: float | None
    ) -> Baseline:
        """If a test follows on other episodes, `share` is the part of the log that may be seen."""
        spec: Any = method.baseline
        kind, _, path = spec.partition(":") if isinstance(spec, str) else ("", "", "")
        if kind == "clone" or isinstance(spec, Log):
            units = Units.of(log, seed)
            seen = log if share is None else units.split_at(share).train
            if kind and not path:
                imitated = _CLONED.format("the policy that made this log")
                return cls(settings.clone(seen, seed=seed), "a clone of the log", (imitated,))
            shown = _demonstrations(path or spec, log, share is not None)
            assumed = (_CLONED.format(shown.source.name), *([] if share is None else [_APART]))
            clone = settings.clone(shown, seed=seed, beside=seen)
            return cls(clone, f"a clone of {shown.source.name}", assumed, shown)
        return cls(*baseline_for(log, spec, explicit=method.certifies))

    def obstacle(self, log: Log) -> str:
        """Why no test can judge a gain over this baseline, if none can."""
        if not isinstance(self.policy, Controller):
            return ""
        noisy = self.policy.has_density(log.rows(self.policy.columns))
        return "" if noisy else "a test needs a baseline whose actions have a density"


def _demonstrations(source: Log | str, log: Log, test_follows: bool) -> Log:
    """A file is read with the log's columns for the state, action, reward and episode."""
    shared = ("state", "action", "reward", "cost", "episode", "step", "continuous")
    shown = read_log(source, **{name: log.settings.get(name) for name in shared})
    shapes = [
        (state_columns(each), each.action_columns, each.continuous_action is None)
        for each in (log, shown)
    ]
    if shapes[0] != shapes[1]:
        raise InputError(
            "The demonstrations and the log differ in their states or actions.",
            "Read both with the same --state, --action and --continuous.",
            file=shown.source.name,
        )
    if test_follows and _overlap(shown, log):
        raise InputError(
            "The demonstrations hold episodes of the log, so training would see test episodes.",
            "Take those episodes out of the log.",
            file=shown.source.name,
        )
    return shown


def _overlap(shown: Log, log: Log) -> bool:
    """Whether the two are one file, or most demonstrated steps recur where steps seldom do."""
    if shown.source.checksum == log.source.checksum:
        return True
    names = [name for name in state_columns(log) if is_measurement(log, name)]
    if not names or any(shown.state.columns[name].numbers is None for name in names):
        return False
    own, other = (
        np.column_stack([numbers_in(each.state, name) for name in names]) for each in (shown, log)
    )
    logged = set(map(bytes, other))
    recurring = sum(bytes(row) in logged for row in own)
    return len(logged) > 0.9 * log.steps and recurring > shown.steps / 2
