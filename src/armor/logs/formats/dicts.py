"""Open Bandit Pipeline's `bandit_feedback` and SCOPE-RL's `logged_dataset`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from armor.logs.formats.converted import Converted, are_amounts, family, trajectories, well_formed
from armor.tables.frames import Frame

OBP_AMOUNTS = "action_by_behavior_policy"  # the key of continuous actions


def from_obp(feedback: Mapping[str, Any]) -> Converted:
    """A position is part of the state. `pi_b`, where given, is the logging policy."""
    name = "the bandit feedback"
    names = {
        "context": "obs",
        "position": "position",
        "action": "action",
        OBP_AMOUNTS: "action",
        "reward": "reward",
        "pscore": "propensity",
    }
    with well_formed(name, "obp"):
        columns = {
            new: np.asarray(feedback[old])
            for old, new in names.items()
            if feedback.get(old) is not None
        }
        if declared := feedback.get("pi_b") is not None:
            rounds = np.arange(len(columns["action"]))
            columns["p"] = np.asarray(feedback["pi_b"])[rounds, :, columns.get("position", 0)]
        table = Frame(columns, name)
    implied = {
        "state": family(table, "obs") + family(table, "position"),
        "logging_policy": "columns:p_" if declared else None,
        "continuous": "n_actions" not in feedback and are_amounts(table, family(table, "action")),
    }
    return Converted(table, "obp", implied)


def from_scope_rl(dataset: Mapping[str, Any]) -> Converted:
    """Trajectories have one length. `done` ends an episode, and `terminal` marks the step limit."""
    name = "the logged dataset"
    with well_formed(name, "SCOPE-RL"):
        shape = (-1, int(dataset["step_per_trajectory"]))
        done = np.reshape(dataset["done"], shape) != 0
        real = (np.cumsum(done, axis=1) - done == 0).ravel()
        ended = (done & (np.reshape(dataset["terminal"], shape) == 0)).any(axis=1)
        arrays = {"obs": dataset["state"], "action": dataset["action"], "reward": dataset["reward"]}
        if dataset.get("pscore") is not None:  # a density for each dimension of the action
            arrays["propensity"] = np.reshape(dataset["pscore"], (len(real), -1)).prod(axis=1)
        arrays = {key: np.asarray(values)[real] for key, values in arrays.items()}
        converted = trajectories(name, "SCOPE-RL", real.reshape(shape).sum(axis=1), ended, arrays)
    notes = () if real.all() else (f"Padding rows after `done` are left out: {(~real).sum():,}.",)
    continuous = dataset.get("action_type") == "continuous"
    return replace(converted, implied={**converted.implied, "continuous": continuous}, notes=notes)
