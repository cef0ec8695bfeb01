import numpy as np
import pytest
from scipy import stats

import armor
from armor.estimators.densities import density_noise
from armor.estimators.weights import step_ratios
from armor.models.logger_density import guess_density
from armor.policies.continuous import LinearController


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


def noisy(centre, spread, noise):
    limits = {"low": np.array([-9.0]), "high": np.array([9.0]), "spread": np.array([spread])}
    fields = {"features": (), "weights": np.array([[centre]]), "noise": noise}
    return LinearController(action_columns=("action",), **fields, **limits)


def quadrature(logger):
    """A log whose plain means are integrals over this SciPy distribution."""
    action = logger.ppf((np.arange(20_000) + 0.5) / 20_000)
    columns = {"action": action, "reward": 0 * action, "propensity": logger.pdf(action)}
    return armor.read_log(columns, continuous=True)


@pytest.mark.parametrize("logger", [stats.norm(), stats.uniform(-1, 1.5), stats.expon(-0.5)])
def test_the_control_variate_is_valid_for_any_guess(logger):
    log, rng = quadrature(logger), np.random.default_rng(0)
    for _ in range(40):
        policy, guess = (
            noisy(rng.normal(0, 0.5), rng.uniform(0.3, 1) * size, rng.choice(["normal", "uniform"]))
            for size in (1, 2)
        )
        noise, most = density_noise(log, policy, guess)
        assert noise.mean() >= -1e-3
        assert np.all(noise <= most)
        assert np.ptp(most) == 0  # it is known before the action


@pytest.mark.parametrize("noise", ["normal", "uniform"])
@pytest.mark.parametrize(
    ("logger", "guess"),
    [(stats.norm(), noisy(0, 1, "normal")), (stats.uniform(-1, 2), noisy(0, 1, "uniform"))],
)
def test_with_the_right_guess_it_is_the_centred_ratio(logger, guess, noise):
    log, policy = quadrature(logger), noisy(0.8, 0.5, noise)
    ratios, (found, most) = step_ratios(log, policy), density_noise(log, policy, guess)
    assert found == pytest.approx(ratios - ratios.mean(), abs=2e-3)
    assert most[0] == pytest.approx(found.max(), rel=1e-3)


@pytest.mark.parametrize("digits", [4, 15])
def test_the_logger_is_read_from_its_densities(digits):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 1000))
    rows = {"x": x, "reward": x, "propensity": (stats.norm.pdf(noise) / 1.5).round(digits)}

    def guessed(**columns):
        return guess_density(armor.read_log(rows | columns, state="x", continuous=True))

    found = guessed(action=5 + 0.5 * x + 1.5 * noise)
    assert found.formula == "action = 5 + 0.5 × x, plus normal noise of standard deviation 1.5"
    assert not isinstance(guessed(action=np.sin(x) + 1.5 * noise), LinearController)
    flat = {"action": rng.uniform(2, 6, 1000), "propensity": np.full(1000, 0.25)}
    assert guessed(**flat).spread == pytest.approx([2])
    assert not isinstance(guessed(**flat | {"action": flat["action"] + x}), LinearController)


def test_actions_clipped_to_a_limit_do_not_inflate_the_weights():
    action = np.minimum(stats.norm.ppf((np.arange(5000) + 0.5) / 5000), 0.5)
    columns = {"action": action, "reward": action, "propensity": stats.norm.pdf(action)}
    log = armor.read_log(columns, continuous=True)
    assert step_ratios(log, noisy(0.5, 0.2, "normal")).mean() == pytest.approx(0.5, abs=0.01)
