"""A log as the steps that critics learn from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats
from armor.logs.log import Log
from armor.models.neural.space import Space


class Steps(NamedTuple):
    state: Any
    action: Any
    reward: Any
    following: Any
    goes_on: Any  # 0 where the episode ended; a cut is not an end
    to_go: Any  # the logged return from here on, with a guess for what a cut hid


@dataclass(frozen=True, eq=False)
class Transitions:
    """Rewards and values are in units of `scale`, so that no setting depends on the log's units."""

    steps: Steps
    kept: Bools  # of the log's steps: all but those cut off with no next state
    scale: float
    reach: float  # the mean discounted number of steps still to come
    value_limits: tuple[float, float]

    @classmethod
    def of(cls, log: Log, space: Space, gamma: float) -> Transitions:
        last, state = log.offsets[1:] - 1, space.states(log.state)
        cut = np.zeros(log.episodes, bool) if log.truncated is None else log.truncated
        goes_on, kept = np.ones(log.steps, bool), np.ones(log.steps, bool)
        goes_on[last], kept[last] = cut, ~cut | (log.next_state is not None)
        if not kept.any():
            problem = "No step to learn from is followed by a known state or by an end."
            cure = "Give more episodes, or name the next state's columns with --next-state."
            raise InputError(problem, cure, file=log.source.name)
        declared = state if log.next_state is None else space.states(log.next_state)
        following = np.where(goes_on[:, None], successors(log, state, declared), state)

        # With no discount, the longest episode stands in for an endless one.
        longest = 1 / (1 - gamma) if gamma < 1 else float(log.lengths.max())
        to_go = _to_go(log, log.reward, cut * log.reward.mean() * longest, gamma)
        reach = _to_go(log, np.ones(log.steps), cut * longest, gamma).mean()
        scale = max(to_go.std(), 1e-3 * np.abs(to_go).mean()) or 1.0
        reward, most = log.reward / scale, 1 if log.one_step else longest
        columns = (state, space.logged(log), reward, following, goes_on, to_go / scale)
        steps = Steps(*(column[kept].astype(np.float32) for column in columns))
        limits = float(min(reward.min(), 0) * most), float(max(reward.max(), 0) * most)
        return cls(steps, kept, float(scale), float(reach), limits)


def successors(log: Log, now: Floats, declared: Floats) -> Floats:
    """Each step's next row of `now`, or at an episode's last step its own row of `declared`."""
    following, last = np.roll(now, -1, axis=0), log.offsets[1:] - 1
    following[last] = declared[last]
    return following


def _to_go(log: Log, rewards: Floats, tails: Any, gamma: float) -> Floats:
    """Discounted sums to each episode's end, where its tail is added. No power of γ divides."""
    from scipy.signal import lfilter

    onward = np.append(lfilter([1], [1, -gamma], rewards[::-1])[::-1], 0)
    left = log.lengths[log.episode] - log.step
    return onward[:-1] + gamma**left * (tails - onward[log.offsets[1:]])[log.episode]
