"""Which policy is to be beaten."""

from typing import Any

from armor.errors import InputError
from armor.logs.log import Log
from armor.logs.policy import as_policy, policy_name
from armor.models.logger_guess import observed_shares
from armor.policies.base import DEFER, Policy


def baseline_for(log: Log, spec: Any, *, explicit: bool) -> tuple[Policy, str]:
    """The baseline and its name. With `explicit`, it may not defer to the running system."""
    if isinstance(spec, str) and spec == "estimated":
        if not explicit:
            raise InputError(
                "Only --markov without --approximate needs an estimate of the logging policy.",
                "Leave out --baseline to compare with the logging policy itself.",
            )
        elsewhere = as_policy(log, "uniform") if log.available else observed_shares(log, ())
        return observed_shares(log, log.state.names, elsewhere), "the policy estimated from the log"
    baseline = log.logger if spec is None else as_policy(log, spec)
    if explicit and DEFER in baseline.keys and baseline is not log.logger:
        raise InputError(
            "--markov needs the baseline's probability for every action.",
            "Give its chances in every state, or leave out --baseline to compare with the running "
            "system.",
            file=log.source.name,
        )
    if baseline is log.logger:
        return baseline, "the logging policy"
    return baseline, policy_name(spec, "your baseline")
