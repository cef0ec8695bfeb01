"""The range of the return still to come from each state, deduced from what the user declared."""

from dataclasses import dataclass, replace

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.models.counts import END, Counts
from armor.models.remaining import Limits, Remaining, contradiction
from armor.models.tabular import Tabular
from armor.pessimism.experience import Experience
from armor.tables.labels import describe

_SLACK = 1e-9
_HOPELESS = 1e100  # a wider range is as good as none, and would overflow
_MOST_SWEEPS = 1000


@dataclass(frozen=True, eq=False)
class Ranges:
    """Stages × states, with NaN where nothing is known. Without a horizon there is one stage."""

    low: Floats
    high: Floats
    reward: Limits | None  # of any one step
    anywhere: Floats  # stages: the least return to come from any state, seen or not
    worst_loss: float  # the least gain of any policy over any other, from any start


def ranges_to_come(experience: Experience, declared: Remaining) -> Ranges:
    """Combine the declared ranges of whole returns, of rewards, and of returns still to come.

    A logged step is a possible step. If all returns from s lie in [low, high] and s has led to s'
    with reward r, then in a Markov world all returns from s' lie in [low − r, high − r] / γ.
    That is a deduction, so it spends no δ.
    """
    gamma, returns, whole = declared.gamma, declared.returns, declared.whole
    least, most = declared.after(np.arange(experience.horizon or 1, dtype=np.float64))
    low, high = (np.repeat(ends[:, None], len(experience.keys), axis=1) for ends in (least, most))
    ranges = Ranges(low, high, declared.rewards, least, whole[0] - whole[1])
    if returns:
        first = experience.starts > 0
        low[0, first] = np.fmax(low[0, first], returns[0])
        high[0, first] = np.fmin(high[0, first], returns[1])
    _follow_steps(experience, ranges, gamma)
    _check(experience, ranges, gamma)
    return ranges


def ranges_by_state(log: Log, seen: Tabular, declared: Remaining) -> Ranges:
    """The same from a log. What can follow a state matters, whatever the action."""
    pooled = replace(seen, action_keys=log.actions[:1])
    return ranges_to_come(Experience.of(replace(log, action=0 * log.action), seen=pooled), declared)


def _follow_steps(experience: Experience, ranges: Ranges, gamma: float) -> None:
    outcomes, horizon = experience.outcomes.coarse, experience.horizon
    live = outcomes.successor != END
    source = outcomes.pair[live] // experience.actions
    target, reward = outcomes.successor[live], outcomes.reward[live]
    for sweep in range(horizon - 1 if horizon else _MOST_SWEEPS):
        now, then = (sweep, sweep + 1) if horizon else (0, 0)
        changed = np.zeros(len(target), dtype=bool)
        for ends, sign in ((ranges.low, 1), (ranges.high, -1)):
            implied = (ends[now, source] - reward) / gamma
            # Without the slack, rounding would feed on itself around a loop.
            slack = _SLACK * (np.abs(implied) + np.abs(reward))
            news = ~(sign * (implied - ends[then, target]) <= slack) & (abs(implied) < _HOPELESS)
            (np.fmax if sign > 0 else np.fmin).at(ends[then], target[news], implied[news])
            changed |= news
        if horizon:
            continue
        if not changed.any() or (ranges.low > ranges.high).any():
            break
        if sweep > len(experience.keys):  # only a loop that narrows for ever gets this far
            raise _contradiction(experience, target[changed][0])


def _check(experience: Experience, ranges: Ranges, gamma: float) -> None:
    """Refuse when a logged step, with any future at all, would leave its state's range."""

    def check(counts: Counts, stage: int, least: Floats, most: Floats) -> None:
        state = counts.pair // experience.actions
        low, high = ranges.low[stage, state], ranges.high[stage, state]
        slack = 1000 * _SLACK * (np.abs(low) + np.abs(high) + np.abs(counts.reward))
        outside = np.fmax(counts.reward + gamma * least, low) > slack + np.fmin(
            counts.reward + gamma * most, high
        )
        if outside.any():
            raise _contradiction(experience, state[outside.argmax()])

    outcomes, horizon = experience.outcomes.coarse, experience.horizon
    for stage in range(horizon - 1 if horizon else 1):
        then = stage + 1 if horizon else 0
        check(outcomes, stage, outcomes.ahead(ranges.low[then]), outcomes.ahead(ranges.high[then]))
    if horizon:
        nothing = np.zeros(len(experience.payments.pair))
        check(experience.payments, horizon - 1, nothing, nothing)


def _contradiction(experience: Experience, state: int) -> InputError:
    return contradiction(f" ({describe(experience.examples.names, experience.keys[state])})")
