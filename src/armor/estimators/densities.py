"""Ratios for continuous actions: of densities, or with kernel smoothing (Kallus and Zhou, 2018)."""

from math import pi, sqrt

import numpy as np

from armor.errors import InputError
from armor.estimators.weights import logged_propensity
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.policies.continuous import Gaussian, Written


def density_ratios(
    log: Log,
    policy: Gaussian | Written,
    bandwidth: float | None = None,
    limits: tuple[float, float] | None = None,
) -> tuple[Floats, Floats | None]:
    """Each step's ratio, and each action column's kernel width if a spread of 0 needed one.

    The ratios are then exactly those of the policy plus normal noise. A normal distribution is
    cut at the limits, and scaled up to make good what was cut.
    """
    from scipy.special import ndtr

    actions = log.continuous_action
    assert actions is not None
    if isinstance(policy, Written) and policy.kind == "density":
        density = _matrix(log, policy, policy.centre, 1)[:, 0]
        if (negative := density < 0).any():
            raise log.error(int(negative.argmax()), policy.centre[0], "It is negative.", "Fix it.")
        return density / logged_propensity(log), None
    if isinstance(policy, Written):
        parts = policy.centre, policy.spread
        centre, spread = (_matrix(log, policy, items, actions.shape[1]) for items in parts)
    else:
        centre, spread = policy.normal(log.rows(policy.columns))
    widths = None
    if np.any(spread == 0):
        # Unless declared, the width shrinks at the rate that suits one step.
        usual = actions.std(axis=0) * log.episodes ** (-1 / (actions.shape[1] + 4))
        widths = np.full(len(usual), bandwidth) if bandwidth else usual
        spread = np.where(spread == 0, widths, spread)
    if not np.all(spread > 0):
        raise InputError("The policy's spread is not above 0.", "Raise it, or add --bandwidth.")
    density = np.exp(-(((actions - centre) / spread) ** 2) / 2) / (spread * sqrt(2 * pi))
    if limits:
        for step, place in np.argwhere((actions < limits[0]) | (actions > limits[1])):
            problem = "This action lies outside --action-range."
            raise log.error(step, log.action_columns[place], problem, "Widen the range.")
        inside = ndtr((limits[1] - centre) / spread) - ndtr((limits[0] - centre) / spread)
        if inside.min() < 1e-9:
            raise InputError("The policy lies outside --action-range.", "Widen the range.")
        density /= inside
    return density.prod(axis=1) / logged_propensity(log), widths


def _matrix(log: Log, policy: Written, items: tuple[str, ...], width: int) -> Floats:
    if len(items) not in (1, width):
        problem = f"{','.join(items)} does not fit {width} action columns."
        raise InputError(problem, "Give one value, or one for each.")
    columns = []
    for item in items:
        values = log.numbers(item) if item in policy.columns else np.full(log.steps, float(item))
        if (gaps := ~np.isfinite(values)).any():
            raise log.error(int(gaps.argmax()), item, "The policy needs a number.", "Give one.")
        columns.append(values)
    return np.column_stack(columns)
