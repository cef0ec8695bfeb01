"""One of EconML's policy learners on a log, with no test. Runs in an environment that has EconML.

Arguments: tree or forest; the log; fresh states; and the file in which to save their actions.
"""

import sys
import time

import numpy as np
import pandas as pd
from econml.policy import DRPolicyForest, DRPolicyTree
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

kind, log_path, fresh_path, out = sys.argv[1:]
log, fresh = pd.read_parquet(log_path), pd.read_parquet(fresh_path)
states = pd.get_dummies(log.iloc[:, :-3], dtype="f4")
fresh = pd.get_dummies(fresh, dtype="f4").reindex(columns=states.columns, fill_value=0)
states, fresh = states.fillna(states.median()), fresh.fillna(states.median())  # it takes no gaps
random = log.groupby("action").propensity.nunique().max() == 1
shared = {
    "model_propensity": DummyClassifier()
    if random
    else HistGradientBoostingClassifier(max_depth=3),
    "random_state": 0,
}
# The tree is set up to be quick, and the forest to be good.
if kind == "tree":
    model = DRPolicyTree(model_regression=LinearRegression(), max_depth=2, **shared)
else:
    boosting = HistGradientBoostingRegressor(max_depth=4, early_stopping=True, random_state=0)
    model = DRPolicyForest(model_regression=boosting, n_jobs=1, **shared)
started = time.process_time()
model.fit(log.reward.to_numpy(float), log.action.to_numpy(), X=states.to_numpy())
print(time.process_time() - started)
np.save(out, model.predict(fresh.to_numpy()))
