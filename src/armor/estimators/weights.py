"""How much likelier a policy is than the logger to take each logged action."""

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.models.logger_density import clipped
from armor.policies.base import DEFER, Choices, Policy
from armor.policies.continuous import DensityColumn
from armor.policies.controller import Controller


def logged_propensity(log: Log) -> Floats:
    if log.propensity is None:
        raise InputError(
            "The log does not say how likely each logged action was.",
            "Name that column with --propensity, or give --logging-policy. Failing both, "
            "--approximate estimates it and assumes that nothing outside the state columns moved "
            "both the action and its outcome; --markov also assumes that they are a Markov state.",
            file=log.source.name,
        )
    return log.propensity


def ratios_of(log: Log, choices: Choices) -> Floats:
    """Each step's ratio. Where the policy defers to the logger, the two agree."""
    own = choices.over(log.actions).take(choices.cell * len(log.actions) + log.action)
    own /= logged_propensity(log)
    return own + choices.defer.take(choices.cell) if choices.defer.any() else own


def step_ratios(log: Log, policy: Policy) -> Floats:
    """Each step's ratio of probabilities, or of densities, for any policy that fits the log.

    Given the past, its mean is at most 1: it lacks what the logger would never have done.
    """
    if policy is log.logger or policy.keys == (DEFER,):
        return np.ones(log.steps)
    if not isinstance(policy, Controller):
        return ratios_of(log, log.choices(policy))
    rows = log.rows(policy.columns)
    if isinstance(policy, DensityColumn):
        return ratios_at(log, policy.densities(rows))
    assert log.continuous_action is not None
    return ratios_at(log, policy.distribution(rows).density(log.continuous_action))


def is_testable(log: Log, policy: Policy) -> bool:
    """False for a continuous policy without noise, whose exact actions no log holds."""
    return not isinstance(policy, Controller) or policy.has_density(log.rows(policy.columns))


def check_testable(log: Log, policy: Policy, name: str) -> None:
    if not is_testable(log, policy):
        raise InputError(
            f"No log holds the exact actions of {name}, since it adds no noise to them.",
            "Give it with the noise that it runs with, as normal:MEAN:SD.",
        )


def ratios_at(log: Log, density: Floats) -> Floats:
    """From a policy's density at each logged action. A clipped action counts as never tried."""
    return np.where(clipped(log), 0, density / logged_propensity(log))
