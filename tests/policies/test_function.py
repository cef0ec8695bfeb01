import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import armor
from armor.logs.policy import as_policy, policy_name
from armor.policies.base import Policy


def visits(seed, size=600):
    """A call pays for those over 40, and an email for the rest."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"age": rng.integers(20, 60, size), "town": rng.choice(["a", "b"], size)})
    action = rng.choice(["email", "call"], size)
    return rows.assign(action=action, reward=1 * (action == best(rows)), propensity=0.5)


def best(frame):
    return np.where(frame.age > 40, "call", "email")


ROWS, EARLIER = visits(0), visits(1)
LOG = armor.read_log(ROWS, state="town,age")
OLD = (ROWS.age > 40).to_numpy()


def calling(spec):
    choices = LOG.choices(as_policy(LOG, spec))
    return choices.over([("call",)])[choices.cell, 0][np.argsort(LOG.origin)]


class Agent:
    """Like d3rlpy's agents, it takes only arrays."""

    observation_shape = (1,)

    def predict(self, observations):
        assert isinstance(observations, np.ndarray)
        return 1 * (observations[:, 0] > 40)


class Older(Policy):
    def own_choices(self, rows):
        return 1 * (rows.columns["age"].numbers > 40), np.eye(2)


class Greedy(Older):
    def own_choices(self, rows):
        return super().own_choices(rows)[0], np.ones((2, 2))


NAMES = {
    "action_columns": ("action",),
    "own_keys": (("email",), ("call",)),
    "own_columns": ("age",),
}


@pytest.mark.parametrize(
    "spec",
    [
        best,
        lambda frame: pd.Series(best(frame)),
        lambda frame: pd.DataFrame({"action": best(frame)}),
        lambda frame: np.c_[frame.age > 40, frame.age <= 40],
        lambda frame: pd.DataFrame({"email": frame.age <= 40, "call": frame.age > 40}),
        lambda row: "call" if row[1] > 40 else "email",
        lambda row: {"call": row[1] > 40, "email": row[1] <= 40},
        lambda row: {"call": 1} if row[1] > 40 else "email",
        lambda row: "call" if row[1] > 40 else {"email": 1},
        Older(**NAMES),
    ],
)
def test_every_form_of_answer(spec):
    assert calling(spec).tolist() == OLD.tolist()


def test_a_pipeline_gets_its_own_columns_and_gives_its_chances():
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(
        EARLIER[["age", "town"]], best(EARLIER)
    )
    assert calling(model) == pytest.approx(model.predict_proba(ROWS[["age", "town"]])[:, 0])
    assert calling(model.predict).tolist() == (model.predict(ROWS) == "call").tolist()
    assert policy_name(model, "") == "Pipeline.predict_proba"
    assert policy_name(model.predict, "") == "Pipeline.predict"


def test_lightgbm_gets_its_categories():
    def features(rows):
        return rows[["town", "age"]].astype({"town": "category"})

    model = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)
    model.fit(features(EARLIER), np.where(EARLIER.town == "b", best(EARLIER), "email"))
    assert calling(model) == pytest.approx(model.predict_proba(features(ROWS))[:, 0])


def test_models_of_arrays_get_arrays_and_a_comparison_is_0_or_1():
    log = armor.read_log(ROWS.assign(action=1 * (ROWS.action == "call")), state="age")
    fitted = LogisticRegression().fit(EARLIER[["age"]].to_numpy(), 1 * (EARLIER.age > 40))
    for spec in (Agent(), fitted.predict, lambda frame: frame.age > 40):
        assert as_policy(log, spec).act(ROWS).tolist() == OLD.tolist()


def test_a_regressor_sets_a_continuous_action():
    log = armor.read_log(ROWS.assign(action=ROWS.age / 7), state="age", continuous=True)
    model = LinearRegression().fit(EARLIER[["age"]], EARLIER.age / 2)
    assert as_policy(log, model).act({"age": [30, 50]})[:, 0] == pytest.approx([15, 25])


def test_a_function_cannot_change_the_log():
    def careless(frame):
        frame.loc[:, "age"] -= 40
        return np.where(frame.age > 0, "call", "email")

    assert calling(careless).tolist() == calling(best).tolist() == OLD.tolist()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (lambda frame: frame.income > 0, "failed on the columns town, age: .*income"),
        (lambda frame: best(frame)[1:], "one answer for each of 600 rows"),
        (lambda frame: ["cal"] * len(frame), "Did you mean 'call'"),
        (lambda frame: np.ones((len(frame), 3)) / 3, "a chance for each of: call, email"),
        (lambda frame: np.ones((len(frame), 2)), "not a distribution"),
        (Greedy(**NAMES), "not a distribution"),
        (lambda frame: np.where(frame.age > frame.age.mean(), "call", "email"), "other rows"),
        (lambda frame: best(frame.shift(-1)), "other rows"),
        (lambda frame: np.random.default_rng().choice(["call", "email"], len(frame)), "chance"),
        (LinearRegression().fit(EARLIER[["reward"]], EARLIER.age), "cannot look at this"),
    ],
)
def test_refusals_name_the_cause(spec, words):
    with pytest.raises(armor.InputError, match=words):
        as_policy(LOG, spec)
