import numpy as np
import pytest

import armor


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    dose, size = rng.uniform(-2, 2, 30_000), 30_000
    columns = {"action": dose, "reward": dose**2, "propensity": np.full(size, 0.25)}
    columns |= {"aim": np.full(size, 0.5), "narrow": 0.5 * (np.abs(dose) < 1)}
    return armor.read_log(columns, continuous=True)


@pytest.mark.parametrize(
    ("policy", "options", "truth"),
    [
        ("point:0.5", {"bandwidth": 0.3}, 0.34),
        ("normal:aim:0.3", {}, 0.34),
        ("density:narrow", {}, 1 / 3),
        ("point:2", {"bandwidth": 0.3, "action_range": (-2, 2)}, 4.09 - 1.2 * np.sqrt(2 / np.pi)),
        ("logged", {}, 4 / 3),
    ],
)
def test_values(log, policy, options, truth):
    result = armor.evaluate(log, policy, return_range=(0, 4), risk=0.5, delta=0.01, **options)
    found = result.policies[0]
    assert found.estimate == pytest.approx(truth, rel=0.02)
    assert truth - 0.3 < found.lower_bound < truth < found.upper_bound < truth + 0.3
    assert result.guarantee == "finite-sample"


def test_a_bandwidth_read_from_the_log_is_approximate(log):
    result = armor.evaluate(log, "point:aim", return_range=(0, 4))
    assert result.guarantee == "approximate"
    assert "plus normal noise" in result.policies[0].notes[-1]


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("uniform", "normal:MEAN:SD"),
        ("normal:0,1:1", "1 action columns"),
        ("normal:0:-1", "spread"),
        ("point:action", "cannot look"),
        ("point:ami", "no such column"),
    ],
)
def test_bad_policies(log, policy, words):
    with pytest.raises(armor.InputError, match=words):
        armor.evaluate(log, policy)
