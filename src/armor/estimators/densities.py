"""For continuous actions: kernel smoothing (Kallus and Zhou, 2018), and a control variate."""

import numpy as np

from armor.errors import InputError
from armor.estimators.weights import logged_propensity, ratios_at, step_ratios
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.models.logger_density import clipped
from armor.policies.base import Policy
from armor.policies.continuous import DensityColumn
from armor.policies.controller import Controller, Distribution, Normal, Uniform

_LARGEST_RATIO = 1e4


def smoothed_ratios(
    log: Log,
    policy: Policy,
    bandwidth: float | None = None,
    limits: tuple[float, float] | None = None,
) -> tuple[Floats, Floats | None]:
    """`step_ratios` for any policy, and each action column's kernel width if one was needed.

    The ratios are then exactly those of the policy plus normal noise. A normal distribution is
    cut at the limits, and scaled up to make good what was cut.
    """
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
    return ratios_at(log, density), widths


def density_noise(log: Log, policy: Policy, logger: Policy) -> tuple[Floats, Floats]:
    """For each step, a quantity whose mean is at least 0, and the most that it could have been.

    The ratio less 1 will not do: its mean is negative where the logger lacks support. Let p be the
    logger's density, q that of the guess `logger`, and r the policy's density over q, with a
    greatest value L and a mean M under q. The quantity is

        r·min(1, q/p) + L·max(0, 1 − q/p) − M.

    The first term's mean falls short of M by at most L·∫max(0, q − p). As p and q both integrate
    to 1, that is the second term's mean. So any guess is valid, and a right one gives r − M.
    """
    actions, nothing = log.continuous_action, np.zeros(log.steps)
    if actions is None or isinstance(policy, DensityColumn):
        return nothing, nothing
    if not (isinstance(policy, Controller) and isinstance(logger, Controller)):
        return nothing, nothing
    own, guess = (each.distribution(log.rows(each.columns)) for each in (policy, logger))
    if not (own.has_density and {type(own), type(guess)} <= {Normal, Uniform}):
        return nothing, nothing
    largest, mean = _ratio_limits(own, guess)
    usable = largest < _LARGEST_RATIO  # which the state settles, before the action
    largest, mean = np.where(usable, largest, 0), usable * mean
    p, q = logged_propensity(log), guess.density(actions)
    ratio = usable * (q > 0) * own.density(actions) / np.maximum(p, q)
    noise = np.where(clipped(log), largest, ratio + largest * np.maximum(0, 1 - q / p))
    return np.minimum(noise, largest) - mean, largest - mean


def _ratio_limits(own: Distribution, guess: Distribution) -> tuple[Floats, Floats]:
    """Each row's greatest ratio of the two densities, and its mean, where the guess's is not 0."""
    peak, gap = own.density(own.centre) / guess.density(guess.centre), own.centre - guess.centre
    if isinstance(guess, Uniform):
        return peak, own.chance_between(guess.centre - guess.spread, guess.centre + guess.spread)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        if isinstance(own, Uniform):
            exponent = ((np.abs(gap) + own.spread) / guess.spread) ** 2
        else:
            room = guess.spread**2 - own.spread**2
            exponent = np.where(room > 0, gap**2 / room, np.inf)
        return peak * np.exp(exponent.sum(axis=1) / 2), np.ones(len(peak))
