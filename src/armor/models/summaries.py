"""Two more columns to adjust for: flexible forecasts of the return, and of the action.

With estimated propensities, a doubly robust estimate is biased by the product of its two models'
errors. A pattern that both miss, such as an interaction, passes for an effect of the action. As a
column, whatever either forecast finds is easy for both models to use.
"""

from dataclasses import replace

import numpy as np

from armor.kernel.arrays import Floats
from armor.logs.adjust import adjusted
from armor.logs.log import Log
from armor.logs.orders import folds
from armor.logs.question import Question
from armor.models.encoding import has_table_states
from armor.models.forecast import inputs_of, readable, returns_to_go
from armor.models.learners import regress
from armor.models.stack import FOLDS
from armor.tables.columns import NumberColumn, Rows

_MOST_STEPS = 60_000  # to fit on
_MOST_ACTIONS, _MOST_BANDS = 3, 30


def summarised(log: Log, question: Question) -> Log:
    """The log with those forecasts among its `adjust` columns."""
    if has_table_states(adjusted(log)) or log.next_state is not None or not log.actions:
        return log
    counts = np.bincount(log.action)
    common = np.argsort(-counts, kind="stable")[: min(len(counts) - 1, _MOST_ACTIONS)]
    targets = [returns_to_go(log, question)[:, None], 1.0 * (log.action[:, None] == common)]
    forecasts = np.hstack([_forecast(log, question, each) for each in targets if each.size])
    # Bands let a model follow any function of a forecast, however steep.
    bands = np.linspace(0, 1, min(round(log.steps ** (1 / 3)), _MOST_BANDS) + 1)[1:-1]
    banded = [np.searchsorted(np.quantile(each, bands), each) for each in forecasts.T]
    columns = {
        f"(summary {place})": NumberColumn(each)
        for place, each in enumerate([*forecasts.T, *banded])
    }
    own = log.adjust.columns if log.adjust else {}
    return replace(log, adjust=Rows({**own, **columns}, log.steps))


def _forecast(log: Log, question: Question, targets: Floats) -> Floats:
    """One fit serves all folds, or the column would mean something else in each.

    It is too smooth to remember single steps.
    """
    rows, fold = inputs_of(log), folds(log, FOLDS, question.seed)[log.episode]
    drawn = np.random.default_rng(question.seed).random(log.steps) * log.steps < _MOST_STEPS
    steps = np.flatnonzero(drawn)
    sample = rows if drawn.all() else rows.take(steps)
    model = regress(sample, targets[steps], np.ones(len(steps)), fold[steps], question.learner)
    return model.predict(readable(rows, model))
