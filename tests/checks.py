"""Assertions that many tests share."""

import re

import pytest
from scipy.stats import binomtest

from armor.errors import InputError


def assert_rate_at_most(events, trials, rate):
    """With a tolerance derived from sampling error."""
    chance = binomtest(int(events), trials, rate, alternative="greater").pvalue
    assert chance > 1e-3, f"{events} of {trials} is more than a rate of {rate} explains"


def refused(pattern):
    """Matched against the message as the command words it."""
    return pytest.raises(InputError, check=lambda error: bool(re.search(pattern, error.message)))
