"""Under --confounding, the baseline keeps the states in which a change would not survive it."""

from functools import partial

import numpy as np

from armor.estimators.weights import logged_propensity, step_ratios
from armor.inference.sensitivity import worst_shares
from armor.kernel.arrays import Floats, pair_up
from armor.models.propensities import with_propensities
from armor.policies.base import DEFER, Policy
from armor.policies.layered import laid_over
from armor.search.task import Proposal, Search, Task, proposals_of
from armor.search.tree import state_cells


def cautious(search: Search, strength: float | None) -> Search:
    return search if strength in (None, 1) else partial(_proposals, search, strength)


def _proposals(search: Search, strength: float, task: Task) -> list[Proposal]:
    proposals = proposals_of(search, task)
    if not (proposals and task.log.state.names) or np.ptp(task.log.unit_id) == 0:
        return proposals
    log, cells = with_propensities(task.log, task.question.seed), state_cells(task)
    residuals = task.forecast.residuals(log)
    surplus = residuals if task.markov else task.surplus
    pair = pair_up(cells.index, log.action, len(log.actions))[0]
    counts, odds = np.bincount(pair).astype(np.float64), 1 / logged_propensity(log) - 1
    falls, rises = (
        odds * worst_shares(pair, 1 / counts[pair], sign * residuals, strength, counts)[1]
        for sign in (1, -1)
    )

    def chance(policy: Policy) -> Floats:
        choices = log.choices(policy)
        return choices.over(log.actions)[choices.cell, log.action]

    old_chance, old_ratio = chance(task.baseline), step_ratios(log, task.baseline)

    def held_back(proposal: Proposal) -> Proposal:
        """Each step is scored by its part of the worst gain, to first order."""
        added = chance(proposal.policy) - old_chance
        scores = (step_ratios(log, proposal.policy) - old_ratio) * surplus
        scores -= np.where(added > 0, added * falls, -added * rises)
        gains = np.bincount(cells.index, scores, cells.count)
        if np.all(gains > 0) or np.all(gains <= 0):
            return Proposal(proposal.policy)
        partly = cells.kind(
            action_columns=log.action_columns,
            own_keys=(DEFER,),
            table=1.0 * (gains <= 0)[:, None],
            fallback=proposal.policy,
        )
        defers = task.baseline.keys == (DEFER,)
        return Proposal(partly if defers else laid_over(partly, task.baseline))

    return list(map(held_back, proposals))
