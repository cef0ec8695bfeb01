"""From a log to "adopt this policy" or "keep yours", wrong with probability at most δ.

Names load on first use, so that a saved policy runs with NumPy alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from armor.errors import InputError
from armor.version import __version__

if TYPE_CHECKING:
    from armor import bounds, domains, estimators, pessimism, search
    from armor.api.apply import apply
    from armor.api.audit import audit
    from armor.api.evaluate import evaluate
    from armor.api.improve import improve
    from armor.api.inspect import inspect
    from armor.api.monitor import monitor
    from armor.api.planning import plan
    from armor.api.rounds import next_round
    from armor.api.simulate import simulate
    from armor.logs.log import Log
    from armor.logs.read import read_log, scan_log
    from armor.models.neural import fitted_values
    from armor.policies.base import Policy
    from armor.policies.file import load_policy
    from armor.policies.holdout import Holdout
    from armor.policies.read import read_policy
    from armor.policies.sql import policy_sql
    from armor.report.verdict import Verdict
else:
    _HOMES = {
        "Holdout": "policies.holdout",
        "Log": "logs.log",
        "Policy": "policies.base",
        "Verdict": "report.verdict",
        "apply": "api.apply",
        "audit": "api.audit",
        "evaluate": "api.evaluate",
        "fitted_values": "models.neural",
        "improve": "api.improve",
        "inspect": "api.inspect",
        "load_policy": "policies.file",
        "monitor": "api.monitor",
        "next_round": "api.rounds",
        "plan": "api.planning",
        "policy_sql": "policies.sql",
        "read_log": "logs.read",
        "read_policy": "policies.read",
        "scan_log": "logs.read",
        "simulate": "api.simulate",
    }

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'armor' has no attribute {name!r}")
        module = import_module(f"armor.{_HOMES.get(name, name)}")
        return getattr(module, name) if name in _HOMES else module

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Holdout",
    "InputError",
    "Log",
    "Policy",
    "Verdict",
    "__version__",
    "apply",
    "audit",
    "bounds",
    "domains",
    "estimators",
    "evaluate",
    "fitted_values",
    "improve",
    "inspect",
    "load_policy",
    "monitor",
    "next_round",
    "pessimism",
    "plan",
    "policy_sql",
    "read_log",
    "read_policy",
    "scan_log",
    "search",
    "simulate",
]
