"""A domain fitted to a log: what followed each state and action there is what follows it here."""

import numpy as np

from armor.domains.domain import Domain, Outcomes
from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints, offsets_of
from armor.logs.log import Log
from armor.logs.question import Question
from armor.models.counts import END, UNKNOWN, check_pairs, successors
from armor.tables.columns import Rows

_MOST_OUTCOMES = 20_000_000


def fitted_domain(
    log: Log, question: Question, state: Ints, observed: Rows, logging: Floats
) -> Domain:
    """`state` is each step's place among the `observed` states.

    An action never logged in a state does as the state's logged steps did. The model can chain
    steps as no episode did, so the declared range is widened to every return that it can reach.
    """
    check_pairs(*logging.shape)
    horizon = question.steps(log) or int(log.lengths.max())
    outcomes = _outcomes(log, state, question.steps(log), logging.shape)
    start = np.bincount(state[log.offsets[:-1]], minlength=len(logging)) / log.episodes
    reach = [
        sign * _most(outcomes, sign, start, question.gamma, horizon, len(log.actions))
        for sign in (-1, 1)
    ]
    ends = [*reach, *(question.return_limits(log) or ())]
    if min(ends) == max(ends):
        problem, cure = "Every episode has the same return.", "Check --reward."
        raise InputError(problem, cure, file=log.source.name, column=log.reward_column)
    return Domain(
        name=f"a model of {log.source.name}",
        outcomes=outcomes,
        start=start,
        observed=observed,
        actions=tuple("+".join(key) for key in log.actions),
        logging=logging,
        gamma=question.gamma,
        horizon=horizon,
        return_range=(min(ends), max(ends)),
        reward_range=question.reward_limits(log),
    )


def _outcomes(log: Log, state: Ints, horizon: int | None, shape: tuple[int, ...]) -> Outcomes:
    (states, actions), following = shape, successors(log, state)
    if horizon is not None:
        following[log.step == horizon - 1] = UNKNOWN
    pair, known = state * actions + log.action, following != UNKNOWN
    # A step that does not tell what follows is used only where its pair has no other.
    used = known | (np.bincount(pair, known, states * actions) == 0)[pair]
    steps = np.column_stack([state, log.action, np.where(known, following, END), log.reward])
    seen, counts = np.unique(steps[used], axis=0, return_counts=True)
    own_pair = (seen[:, 0] * actions + seen[:, 1]).astype(np.int64)

    by_pair = offsets_of(np.bincount(own_pair, minlength=states * actions))
    unseen, pair_state = np.diff(by_pair) == 0, np.arange(states * actions) // actions
    first = np.where(unseen, by_pair[pair_state * actions], by_pair[:-1])
    sizes = np.where(unseen, by_pair[(pair_state + 1) * actions], by_pair[1:]) - first
    if sizes.sum() > _MOST_OUTCOMES:
        raise InputError(
            f"A model of this log would pass the limit of {_MOST_OUTCOMES:,} outcomes.",
            "Use fewer or coarser state columns, or round the rewards.",
            file=log.source.name,
        )
    owner = np.repeat(np.arange(states * actions), sizes)
    source = np.arange(sizes.sum()) + (first - offsets_of(sizes)[:-1])[owner]
    chance = counts[source] / np.bincount(owner, counts[source])[owner]
    return Outcomes(owner, chance, seen[source, 2].astype(np.int64), seen[source, 3])


def _most(
    outcomes: Outcomes, sign: int, start: Floats, gamma: float, horizon: int, actions: int
) -> float:
    """The most that sign × the return could be."""
    first = np.searchsorted(outcomes.pair, np.arange(len(start)) * actions)
    most = np.zeros(len(start))
    for _ in range(horizon):
        ahead = np.append(most, 0)[outcomes.next_state]
        most = np.maximum.reduceat(sign * outcomes.reward + gamma * ahead, first)
    return float(most[start > 0].max())
