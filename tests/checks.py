"""Assertions on rates, with a tolerance derived from sampling error."""

from scipy.stats import binomtest


def assert_rate_at_most(events, trials, rate):
    chance = binomtest(int(events), trials, rate, alternative="greater").pvalue
    assert chance > 1e-3, f"{events} of {trials} is more than a rate of {rate} explains"
