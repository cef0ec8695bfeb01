"""Kernel smoothing of a policy that takes one continuous action (Kallus and Zhou, 2018)."""

from typing import Any

import numpy as np

from armor.errors import InputError
from armor.estimators.weights import logged_propensity, step_ratios
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.logs.policy import as_policy
from armor.policies.continuous import DensityColumn, Written
from armor.policies.controller import Controller, Normal


def smoothed_ratios(
    log: Log,
    policy: Any,
    bandwidth: float | None = None,
    limits: tuple[float, float] | None = None,
) -> tuple[Floats, Floats | None]:
    """`step_ratios` for any policy, and each action column's kernel width if one was needed.

    The ratios are then exactly those of the policy plus normal noise. A normal distribution is
    cut at the limits, and scaled up to make good what was cut.
    """
    if isinstance(policy, Written):
        parts = [policy.centre, policy.spread][: 1 + (policy.kind == "normal")]
        policy = as_policy(log, ":".join([policy.kind, *map(",".join, parts)]))
    actions = log.continuous_action
    if actions is None or not isinstance(policy, Controller) or isinstance(policy, DensityColumn):
        return step_ratios(log, policy), None
    own, widths = policy.distribution(log.rows(policy.columns)), None
    if not own.has_density:
        # Unless declared, the width shrinks at the rate that suits one step.
        usual = actions.std(axis=0) * log.episodes ** (-1 / (actions.shape[1] + 4))
        widths = np.full(len(usual), bandwidth) if bandwidth else usual
        own = Normal(own.centre, np.where(own.spread == 0, widths, own.spread))
    if not own.has_density:
        raise InputError("The policy's spread is not above 0.", "Raise it, or add --bandwidth.")
    density = own.density(actions)
    if limits:
        for step, place in np.argwhere((actions < limits[0]) | (actions > limits[1])):
            problem = "This action lies outside --action-range."
            raise log.error(step, log.action_columns[place], problem, "Widen the range.")
        if (inside := own.chance_between(*limits)).min() < 1e-9:
            raise InputError("The policy lies outside --action-range.", "Widen the range.")
        density /= inside
    return density / logged_propensity(log), widths


density_ratios = smoothed_ratios
