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


@pytest.mark.parametrize("width", [2, 20, 170])
def test_many_even_runs_accumulate_as_numpy_would(width):
    table = np.random.default_rng(width).uniform(0.5, 1.5, (4000, width))
    found = run_accumulate(np.multiply, table.ravel(), np.arange(0, table.size + 1, width))
    np.testing.assert_array_equal(found, np.cumprod(table, axis=1).ravel())
