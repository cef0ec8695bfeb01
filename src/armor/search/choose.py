"""Picking the search, and where on its path the test starts, from the training part alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from armor import progress
from armor.inference.finding import Candidate
from armor.inference.tuning import FittedTest
from armor.logs.log import Log
from armor.logs.orders import folds
from armor.logs.split import unit_offsets
from armor.models.encoding import states_repeat
from armor.search import tuning
from armor.search.task import Proposal, Search, Task, proposals_of

FitTests = Callable[[Log], Sequence[FittedTest]]


def propose(
    task: Task, searches: Mapping[str, Search], tests: Sequence[FittedTest], fit: FitTests
) -> list[Candidate]:
    """The candidates to test, the mildest first."""
    enough = len(unit_offsets(task.log)) > tuning.FEWEST_TO_COMPARE
    name = _best(task, searches, fit) if enough and len(searches) > 1 else next(iter(searches))
    weight = _guard_weight(task, searches[name], fit) if enough and len(tests) > 1 else 0
    progress.stage(f"Searching ({name})")
    proposals = proposals_of(searches[name], _guarding(task, tests, weight))
    return [Candidate(name, proposal.policy) for proposal in proposals[_start(proposals, tests) :]]


def _fold(task: Task, fold: int) -> tuple[Task, Log]:
    held_out = folds(task.log, tuning.FOLDS, task.question.seed) == fold
    rest = task.log.take(np.flatnonzero(~held_out))
    return replace(task, log=rest, more=None), task.log.take(np.flatnonzero(held_out))


def _best(task: Task, searches: Mapping[str, Search], fit: FitTests) -> str:
    """The search whose mild proposals stand the most standard errors above 0 on held-out folds.

    Those figures are noisy, so each is pulled towards what the search itself expected.
    """
    seen, expected, variance = np.zeros((3, len(searches)))
    for fold in progress.track(range(tuning.FOLDS), "Comparing searches"):
        rest, held_out = _fold(task, fold)
        rest, test = replace(rest, most_proposals=2), fit(rest.log)[0]
        unchanged = 0 if test.claim.benchmark is None else test.weigh(task.baseline, held_out).gain
        for place, search in enumerate(searches.values()):
            for proposal in proposals_of(search, rest)[-1:]:
                evidence = test.weigh(proposal.policy, held_out)
                seen[place] += evidence.gain - unchanged
                expected[place] += proposal.expected_gain or 0
                variance[place] += evidence.standard_error**2
        prior, observed = np.array([expected, seen]) / np.sqrt(np.maximum(variance, 1e-300))
        doubt = (tuning.DOUBT * np.abs(prior) + tuning.DOUBT) ** 2
        merit = prior + doubt / (doubt + 1) * (observed - prior)
        if np.diff(np.sort(merit))[-1] > tuning.DECISIVE:
            break
    return list(searches)[int(np.argmax(merit))]


def _guarding(task: Task, tests: Sequence[FittedTest], weight: float) -> Task:
    """The task with the guardrails added to its reward."""
    if weight == 0:
        return task
    reward, spread = task.log.reward, task.question.returns(task.log).std()
    for test in tests[1:]:
        own_spread = test.claim.question.returns(test.train).std() or np.inf
        reward = reward + weight * spread / own_spread * test.train.reward
    return replace(task, log=replace(task.log, reward=reward), more=None)


def _guard_weight(task: Task, search: Search, fit: FitTests) -> float:
    """The weight whose path holds the most promising policy, on a held-out fold."""
    rest, held_out = _fold(task, 0)
    tests = fit(rest.log)
    growth = (max(task.test_episodes, 1) / held_out.episodes) ** 0.5

    def promise(weight: float) -> float:
        best = -np.inf
        for proposal in proposals_of(search, _guarding(rest, tests, weight))[::-2]:
            weighed = [test.weigh(proposal.policy, held_out) for test in tests]
            room = min(test.room(evidence) for test, evidence in zip(tests, weighed, strict=True))
            best = max(best, min(room * growth - 1.5, 0) or weighed[0].gain)
        return best

    return max(progress.track(tuning.GUARD_WEIGHTS, "Weighing guardrails"), key=promise)


def _start(proposals: Sequence[Proposal], tests: Sequence[FittedTest]) -> int:
    """The boldest proposal that is safe to pass, or else about the likeliest to."""
    plain = len(tests) == 1 and tests[0].claim.benchmark is None

    def room_of(proposal: Proposal) -> float:
        previews = [test.preview(proposal.policy) for test in tests]
        if plain and proposal.expected_gain is not None:
            # The training episodes flatter a policy fitted to them, and so may its own model.
            previews = [replace(previews[0], gain=min(previews[0].gain, proposal.expected_gain))]
        return min(test.room(preview) for test, preview in zip(tests, previews, strict=True))

    if len(proposals) <= 1:
        return 0
    train = tests[0].train
    one_step = train.steps == train.episodes
    if (
        plain
        and one_step
        and not states_repeat(train)
        and room_of(proposals[-1]) >= tuning.SAFE_START
    ):
        return len(proposals) - 1
    start, best = 0, -np.inf
    for place, proposal in enumerate(proposals):
        best = max(best, room := room_of(proposal))
        if room >= min(max(tuning.SAFE_START, best / 2), best - 0.05 * abs(best)):
            start = place
            # A path's last proposals lean on rare pairs, whose risk no training episode shows.
            if room >= tuning.SAFE_START and place >= len(proposals) - tuning.LAST_PROPOSALS:
                break
        elif best > 0:
            break
    return start
