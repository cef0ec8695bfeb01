"""Refusing a log whose holdout took every step for the first of its episode.

Its propensities mix the two sides anew at each step, though one draw fixed the side for good.
"""

import numpy as np

from armor.kernel.arrays import Bools, pair_up
from armor.logs.log import Log
from armor.policies.holdout import COUNTED_STEP, HELD_OUT

MARKS = (HELD_OUT, COUNTED_STEP)  # the columns that the check reads, if the log has them
_ERRORS = 5.5  # standard errors, for an action to count as a sign of its side


def check_holdout_steps(log: Log) -> None:
    if not log.settings.get("propensity") or log.steps == log.episodes:
        return
    if log.source.has(COUNTED_STEP):
        wrong = (log.numbers(COUNTED_STEP) == 0) & (log.step > 0)
    elif log.source.has(HELD_OUT) and log.continuous_action is None:
        wrong = _blind_to_the_past(log)
    else:
        return
    if wrong.any():
        raise log.error(
            int(wrong.argmax()),
            log.settings.get("propensity"),
            "The holdout took this step for the first of its episode, so the propensity is wrong.",
            "Number the steps that you send to `armor apply` or `decide`. To monitor this log, add "
            "--propensity ''; to learn from it, also --where held_out=0 and, as "
            "--logging-policy, the policy that ran.",
        )


def _blind_to_the_past(log: Log) -> Bools:
    """Steps where the sides differ, yet the propensity ignores an earlier sign of the side."""
    assert log.propensity is not None
    marks, labels = log.rows([HELD_OUT]).groups([HELD_OUT])
    state, states = log.state.groups()
    if len(labels) != 2 or (marks != marks[log.offsets[:-1]][log.episode]).any():
        return np.zeros(log.steps, dtype=bool)
    cell, cell_state, _ = pair_up(state, log.action, len(log.actions))
    visits = np.bincount(state, minlength=len(states))[cell_state]
    rate, size = np.bincount(state, marks)[cell_state] / visits, np.bincount(cell)
    excess = np.bincount(cell, marks) - size * rate
    error = np.sqrt(size * rate * (1 - rate) * (1 - size / visits))
    sign = (np.sign(excess) * (np.abs(excess) > _ERRORS * (error + 0.5)))[cell]

    previous = np.where(log.step > 0, np.roll(sign, 1), 0)
    pasts = (log.step == 0, previous > 0, previous < 0)
    varied = np.sum([np.bincount(cell, past) > 0 for past in pasts], axis=0) > 1
    one = np.empty(len(size))
    one[cell] = log.propensity
    constant = np.bincount(cell, log.propensity != one[cell]) == 0
    telling = (sign != 0) & (previous != 0) & varied[cell]
    return telling & bool(constant[cell[telling]].all())
