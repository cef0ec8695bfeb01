"""A least-squares forecast and its wild-bootstrap interval (Chandak et al., 2020). Approximate."""

import numpy as np

from armor.bounds.bootstrap import RESAMPLES
from armor.kernel.arrays import Floats


def wild_forecast(
    values: Floats, past: Floats, future: Floats, *, delta: float, seed: int = 0
) -> tuple[float, float, float]:
    """The forecast, and a lower and an upper bound that each miss with probability about `delta`.

    The values' means must be linear in the features, whose rows are `past`, and their noise
    independent. Its variance may differ from value to value.
    """
    inverse = np.linalg.pinv(past)
    weights = future @ inverse
    forecast = float(weights @ values)
    residuals = values - past @ (inverse @ values)
    error = np.linalg.norm(weights * residuals)
    if error <= 1e-12 * np.abs(values).max():
        return forecast, forecast, forecast
    noise = residuals * np.random.default_rng(seed).choice([-1.0, 1.0], (RESAMPLES, len(values)))
    errors = np.linalg.norm(weights * (noise - noise @ inverse.T @ past.T), axis=1)
    high, low = np.quantile(noise @ weights / np.maximum(errors, 1e-9 * error), [1 - delta, delta])
    return forecast, float(forecast - high * error), float(forecast - low * error)
