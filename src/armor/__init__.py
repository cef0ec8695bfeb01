"""From a log to "adopt this policy" or "keep yours", wrong with probability at most δ.

Names load on first use, so that a saved policy runs with NumPy alone.
"""

from importlib import import_module
from typing import Any

from armor.errors import InputError
from armor.version import __version__

_HOMES = {
    "read_log": "armor.logs.read",
    "scan_log": "armor.logs.read",
    "Log": "armor.logs.log",
    "read_policy": "armor.policies.read",
    "load_policy": "armor.policies.file",
    "policy_sql": "armor.policies.sql",
    "Holdout": "armor.policies.holdout",
    "Policy": "armor.policies.base",
    "improve": "armor.api.improve",
    "Verdict": "armor.inference.verdict",
    "evaluate": "armor.api.evaluate",
    "fitted_values": "armor.models.neural",
    "inspect": "armor.api.inspect",
    "apply": "armor.api.apply",
    "monitor": "armor.api.monitor",
    "next_round": "armor.api.rounds",
    "audit": "armor.api.audit",
    "simulate": "armor.api.simulate",
}
_PACKAGES = ("bounds", "domains", "estimators", "pessimism", "search")

__all__ = ["InputError", "__version__", *_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _PACKAGES:
        return import_module(f"armor.{name}")
    raise AttributeError(f"module 'armor' has no attribute {name!r}")
