import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armor.kernel.arrays import offsets_of, run_accumulate


@pytest.mark.parametrize("operation", [np.add, np.multiply])
@given(st.integers(1, 900), st.floats(0.05, 1), st.integers(0, 100))
def test_runs_accumulate_apart(operation, runs, ending, seed):
    rng = np.random.default_rng(seed)
    offsets = offsets_of(rng.geometric(ending, runs))
    values = rng.uniform(0.5, 2, offsets[-1])
    apart = [operation.accumulate(run) for run in np.split(values, offsets[1:-1])]
    assert np.array_equal(run_accumulate(operation, values, offsets), np.concatenate(apart))
