"""Importance sampling. On a trace with a model, PDIS is DR and CWPDIS is WDR."""

import numpy as np

from armor.estimators.trace import Trace, UndefinedError
from armor.kernel.arrays import Floats

NO_WEIGHT = "Every episode has an action that the policy would never take."


def ordinary(trace: Trace) -> Floats:
    """IS: one unbiased score for each episode."""
    return trace.weights.final * trace.returns


def per_decision(trace: Trace) -> Floats:
    """PDIS, or DR (Jiang and Li, 2016): one unbiased score for each episode."""
    return trace.start + trace.layout.dots(trace.weights.running, trace.terms)


def weighted(trace: Trace) -> float:
    """WIS: biased, consistent, and always among the returns."""
    if not trace.weights.final_shares.any():
        raise UndefinedError(NO_WEIGHT)
    return float(trace.weights.final_shares @ trace.returns)


def weighted_per_decision(trace: Trace) -> float:
    """CWPDIS, or WDR (Thomas and Brunskill, 2016): biased and consistent."""
    return float(trace.start.mean() + trace.weights.shares @ trace.terms)


def unequal_support(trace: Trace, share: float) -> float:
    """IS over the episodes that the policy could produce (Thomas and Brunskill, 2017).

    `share` is the logger's exact chance of such an episode. Unbiased, given that there is one.
    """
    inside = trace.layout.last(trace.weights.logs) > -np.inf
    if not inside.any():
        raise UndefinedError(NO_WEIGHT)
    return share * float(ordinary(trace)[inside].mean())


def per_horizon(trace: Trace) -> float:
    """WIS within each length of episode (Doroudi, Thomas and Brunskill, 2017).

    Lengths keep their logged shares, so it is right only if the policy does not change them.
    """
    logs, lengths = trace.layout.last(trace.weights.logs), trace.layout.lengths
    peak = np.full(trace.layout.longest + 1, -np.inf)
    np.maximum.at(peak, lengths, logs)
    used = peak > -np.inf
    if not used.any():
        raise UndefinedError(NO_WEIGHT)
    weight = np.exp(logs - np.where(used, peak, 0)[lengths])
    means = np.bincount(lengths, weight * trace.returns)[used] / np.bincount(lengths, weight)[used]
    return float(np.average(means, weights=np.bincount(lengths)[used]))
