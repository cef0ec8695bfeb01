"""ARMOR's certificate: a bound on the gain that holds in every model the log leaves plausible.

It holds for all policies at once, so the log needs no split and no propensities.
"""

from dataclasses import dataclass, replace
from math import inf

import numpy as np

from armor import progress
from armor.inference.finding import Candidate, DataNeed, Finding
from armor.kernel.arrays import Floats
from armor.kernel.order import shuffled
from armor.logs.log import Log
from armor.logs.question import Question, check_range
from armor.pessimism.adversary import Adversary
from armor.pessimism.confidence import ConfidenceSet
from armor.pessimism.experience import Experience
from armor.pessimism.proposals import trades
from armor.policies.base import Policy
from armor.policies.table import TablePolicy
from armor.tables.labels import describe

ASSUMPTIONS = (
    "The state columns hold all that matters: the reward and the next state depend on the state "
    "and the action alone, and whoever chose the actions saw nothing else that bears on them. "
    "No log can show that this is so.",
    "The world does not drift, and episodes start independently, as future ones will.",
    "The declared ranges and horizon hold for every episode that any policy could produce.",
    "An episode not marked as cut off has ended. The promise covers whole episodes, uncut.",
)
ROW_ASSUMPTION = (
    "Each row is one step of a longer process, which ends only where the next state is blank. "
    "The gain is the mean over the rows' states. No starting state loses more than is tolerated."
)

_MOST_NEEDS = 10
_SAME = 1e-12  # probabilities this close differ by rounding alone


@dataclass(frozen=True, kw_only=True)
class Markov:
    """What else is known of a Markov world.

    Parameters
    ----------
    value_range
        With --markov, the least and greatest return that could still come from any state.
    """

    value_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        check_range("--value-range", self.value_range)


def certify(
    log: Log,
    baseline: Policy,
    question: Question,
    *,
    delta: float,
    candidate: Candidate | None = None,
    required: float = 0.0,
    markov: Markov | None = None,
    fitted_baseline: bool = False,
    held_out: Log | None = None,
) -> Finding:
    """Bound the candidate's gain from below, wrong with probability at most `delta`.

    Without a candidate, take the most promising policy whose bound exceeds `required`, or else the
    one that comes closest. Calls with the same log, baseline and delta are all right or wrong
    together, so any number of candidates may share one delta.

    The gain is estimated on episodes that did not choose the policy: those `held_out`, if part of
    the log chose the candidate.
    """
    progress.stage("Bounding the baseline's values")
    if candidate:
        log = log.with_actions(baseline.keys).with_actions(candidate.policy.keys)
    value_range = markov.value_range if markov else None

    def models_of(part: Log) -> ConfidenceSet:
        own, part = replace(question, delta=delta), part.with_actions(log.actions)
        return ConfidenceSet.of(part, baseline, own, value_range, fitted_baseline=fitted_baseline)

    models = models_of(log)
    data, adversary = models.experience, Adversary(models)
    if candidate:
        table = data.table(candidate.policy)
        table = np.where(np.abs(table - models.baseline) <= _SAME, models.baseline, table)
        elsewhere = not _keeps_baseline_elsewhere(candidate.policy, baseline, data)
        bound = models.bound(table, differs_elsewhere=elsewhere).gain
        estimate = _fitted_gain(models_of(held_out), candidate.policy) if held_out else inf
    else:
        table, bound, rule = _choose(models, adversary, required)
        candidate = Candidate("armor", _as_policy(table, log, baseline, data))
        estimate, last = -inf, shuffled(log.unit_id, question.seed) % 3 == 0
        if rule >= 0 and 0 < last.sum() < log.episodes:
            # The same rule chooses again on two thirds of the log, and the last third judges that.
            first, third = (models_of(log.take(np.flatnonzero(each))) for each in (~last, last))
            again = trades(first, Adversary(first).fitted)[rule]
            estimate = _fitted_gain(third, _as_policy(again, log, baseline, first.experience))

    progress.stage("Searching for the worst model")
    gain, worst = adversary.gain(table, adversary.fitted), adversary.worst(table)
    return Finding(
        candidate=candidate,
        gain=min(max(estimate, worst.gain, bound), max(gain, bound)),
        lower_bound=bound,
        delta=delta,
        episodes=log.episodes,
        worst_model_gain=worst.gain,
        data_needs=_needs(worst.blame, gain - bound, log, data),
        test="certificate",
    )


def _fitted_gain(models: ConfidenceSet, policy: Policy) -> float:
    adversary = Adversary(models)
    return adversary.gain(models.experience.table(policy), adversary.fitted)


def _choose(
    models: ConfidenceSet, adversary: Adversary, required: float
) -> tuple[Floats, float, int]:
    """A table, its bound, and its place among the `trades`, or −1 for the baseline."""
    tables = trades(models, adversary.fitted)
    gains = np.array([adversary.gain(table, adversary.fitted) for table in tables])
    order = [
        place for place in np.unique(-gains, return_index=True)[1].tolist() if gains[place] > 0
    ]
    closest, nearness = (models.baseline, 0.0, -1), 0.0
    for place in progress.track(order, "Certifying policies"):
        bound = models.bound(tables[place]).gain
        if bound > required:
            return tables[place], bound, place
        # More data closes the gap to the bound, so prefer the most gain for each unit of gap.
        if (ratio := gains[place] / (gains[place] + abs(required - bound))) > nearness:
            closest, nearness = (tables[place], bound, place), ratio
    return closest


def _as_policy(table: Floats, log: Log, baseline: Policy, data: Experience) -> TablePolicy:
    known = data.examples.size
    return TablePolicy(
        action_columns=log.action_columns,
        own_keys=data.action_keys,
        own_columns=log.state.names,
        states=data.keys[:known],
        table=table[:known],
        fallback=baseline,
    )


def _keeps_baseline_elsewhere(policy: Policy, baseline: Policy, data: Experience) -> bool:
    return policy is baseline or (
        isinstance(policy, TablePolicy)
        and policy.fallback is baseline
        and policy.own_columns == data.examples.names
        and set(policy.states) <= set(data.keys[: data.examples.size])
    )


def _needs(blame: Floats, gap: float, log: Log, data: Experience) -> tuple[DataNeed, ...]:
    """The gap between the gain and its bound, shared out by the harm that each pair could hide."""
    blame = blame.copy()
    blame[data.examples.size :, 0] = blame[data.examples.size :].sum(axis=1)
    blame[data.examples.size :, 1:] = 0  # in a state never acted in, no action stands out
    order = np.argsort(-blame, axis=None, kind="stable")[:_MOST_NEEDS]
    return tuple(
        DataNeed(
            state=describe(log.state.names, data.keys[state]),
            action="+".join(data.action_keys[action]) if state < data.examples.size else "(any)",
            visits=int(data.visits[state, action]),
            worth=float(gap * blame[state, action] / blame.sum()),
        )
        for state, action in zip(*np.unravel_index(order, blame.shape), strict=True)
        if blame[state, action] > 0 and gap > 0
    )
