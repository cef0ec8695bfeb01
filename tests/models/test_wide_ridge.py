import numpy as np

from armor.models import learners


def test_a_wide_ridge_fit_is_that_of_plain_inverses(monkeypatch):
    rng = np.random.default_rng(0)
    features, action, target = (
        rng.normal(size=(400, 200)),
        rng.integers(3, size=400),
        rng.random(400),
    )
    quick = learners.Linear().prepare(features, action, 4)(target)(features)
    monkeypatch.setattr(learners, "_WIDEST_INVERTED", 1000)
    plain = learners.Linear().prepare(features, action, 4)(target)(features)
    np.testing.assert_allclose(quick, plain, atol=1e-10)
