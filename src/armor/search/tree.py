"""States for the searches that need a table: those logged, or the leaves of a tree."""

from functools import partial

import numpy as np

from armor.policies.tree import TreePolicy, asked_of, leaves_of
from armor.search import tuning
from armor.search.advantages import Advantages
from armor.search.cells import Cells
from armor.search.leaves import grow
from armor.search.task import Task

_STEPS_PER_PAIR = 30


def state_cells(task: Task) -> Cells:
    """Where states seldom repeat, leaves that differ in value or in their actions' advantages."""
    if task.is_tabular:
        return Cells.of_states(task)
    log, advantages = task.log, Advantages.of(task)
    values = np.vstack([advantages.values, task.forecast.to_go(log)[advantages.steps]])
    most = min(tuning.MOST_LEARNED_STATES, log.steps // (_STEPS_PER_PAIR * len(advantages.keys)))
    used = {
        *advantages.model.codings,
        *(task.forecast.model.codings if task.forecast.model else ()),
    }
    coded = advantages.coded.only(used)
    splits, _ = grow(coded, values, most, deciding=False)
    columns = tuple(dict.fromkeys(split.column for split in splits))
    known = asked_of(coded.codings, splits)
    kind = partial(TreePolicy, own_columns=columns, splits=splits, known=known)
    return Cells(task, leaves_of(splits, log.state), len(splits) + 1, kind)
