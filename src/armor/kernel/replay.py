"""Replay: true episodes of two policies, stitched from held-out steps, and a bound on their gap.

A logged step is two draws: the logger's action in a state, and the world's answer to that state and
action. A rider asks for such draws one at a time. Who gets each is settled before it is read, so
it is a fresh draw for its rider. docs/guarantees.md has the proof.
"""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import chain
from math import exp, pi, sqrt
from statistics import NormalDist
from typing import TypeAlias

import numpy as np

from armor.kernel.arrays import Bools, Floats, Ints, offsets_of

END = -1  # as a next state: the episode ended
UNKNOWN = -2  # as a next state: not logged, for a reason that was fixed before the step
_TARGET = 1 / 1.15  # for a wealth that could rise to 1, but ever more slowly
_HALVINGS = 8
_SHRINK = 0.8
_SETTING_OUT = 0.7  # of the stretches; the rest let the last riders finish

Rider: TypeAlias = Generator[int, int, None]  # yields a queue, and is sent the place of its draw


@dataclass(frozen=True, eq=False)
class Steps:
    """Runs of steps, each in the order of time. They must be independent if any may pause."""

    state: Ints
    action: Ints
    following: Ints  # a state, END or UNKNOWN
    offsets: Ints  # run i is steps offsets[i] to offsets[i + 1]
    stretches: int = 1  # riders set out stretch by stretch, so that a pair's steps lie close


@dataclass(frozen=True, eq=False)
class Rules:
    """The baseline, and the candidate as a change to it. Arrays are states × actions."""

    baseline: Floats | None  # None if it is the logger, whose own draws then serve
    keep: Floats  # the chance that the candidate accepts the baseline's action
    row: Ints  # otherwise it draws from this row
    instead: Floats  # of these, which are rows × actions
    limit: float  # the most steps that a rider takes
    final: Bools  # by state: whether a rider's last step is one whose next state is unknown
    paired: bool = True  # if not, only the candidate's rider is wanted


class Dealer:
    """Reads each draw once, in its run's order, and gives it to at most one rider.

    A run may pause before a draw that no rider wants yet. `reserve` is how many may pause at each
    queue. It can cost power, never validity.
    """

    def __init__(self, reserve: Floats) -> None:
        self.reserve = reserve
        self.room = reserve.astype(np.int64).tolist()  # riders waiting, and places to pause
        self.waiting: dict[int, deque[Rider]] = defaultdict(deque)
        self.paused: dict[int, list[int]] = defaultdict(list)
        self.unread: list[int] = []
        self.riding = 0

    def start(self, rider: Rider) -> None:
        self.riding += 1
        self._serve(rider, None)

    def deal(self, queues: Ints, firsts: Ints) -> None:
        """`queues` holds each draw's queue, and −1 after each run."""
        queue_at, room, unread = queues.data, self.room, self.unread
        unread[:] = firsts[::-1].tolist()
        while self.riding and (unread or self._release()):
            place = unread.pop()
            while (queue := queue_at[place]) >= 0:
                if room[queue]:
                    room[queue] -= 1
                    if not self.waiting[queue]:
                        self.paused[queue].append(place)
                        break
                    self._serve(self.waiting[queue].popleft(), place)
                place += 1

    def _serve(self, rider: Rider, place: int | None) -> None:
        try:
            while self.paused[queue := rider.send(place)]:  # type: ignore[arg-type]
                self.room[queue] += 1
                self.unread.append((place := self.paused[queue].pop()) + 1)
            self.room[queue] += 1
            self.waiting[queue].append(rider)
        except StopIteration:
            self.riding -= 1

    def _release(self) -> bool:
        """Shrink the reserves until some paused run has to go on."""
        while not self.unread and self.reserve.max() >= 1:
            before, self.reserve = self.reserve.astype(np.int64), self.reserve * _SHRINK
            for queue in np.flatnonzero(self.reserve < before).tolist():
                places = int(self.reserve[queue])
                self.room[queue] -= before.item(queue) - places
                while len(self.paused[queue]) > places:
                    self.room[queue] += 1
                    self.unread.append(self.paused[queue].pop() + 1)
        return bool(self.unread)


@dataclass(frozen=True, eq=False)
class Rides:
    """Arrays are starts × 2: the candidate's rider, and the baseline's."""

    step: Ints  # the logged steps that they took, rider after rider
    length: Ints
    stop: Ints  # the state in which each was left, or END or UNKNOWN

    def collected(self, reward: Floats, gamma: float) -> Floats:
        rider = np.repeat(np.arange(self.length.size), self.length.ravel())
        time = np.arange(len(rider)) - offsets_of(self.length.ravel())[rider]
        sums = np.bincount(rider, reward[self.step] * gamma**time, self.length.size)
        return sums.astype(np.float64).reshape(-1, 2)


def ride(
    steps: Steps, rules: Rules, starts: Ints, reserve: Floats, uniform: Callable[[], float]
) -> Rides:
    """Two riders from each start, who share steps until their actions differ.

    The queues are the states, then the pairs of a state and action, then the pairs again for steps
    whose next state is unknown.
    """
    (states, actions), limit = rules.keep.shape, rules.limit
    pair = (steps.state + states * (steps.following == UNKNOWN)) * actions + steps.action
    ends = 2 * steps.offsets[1:]
    queues = np.insert(np.column_stack([steps.state, states + pair]).ravel(), ends, -1)
    step_at = np.insert(np.repeat(np.arange(len(pair)), 2), ends, -1).data
    logged, following, keep = steps.action.data, steps.following.data, rules.keep.ravel().data
    baseline = None if rules.baseline is None else _drawing(rules.baseline, uniform)
    instead, final, dealer = _drawing(rules.instead, uniform), rules.final.tolist(), Dealer(reserve)

    def rider(paths: list[list[int]], side: int, state: int, action: int = -1) -> Rider:
        path = paths[side]
        while state >= 0 and len(path) < limit:
            if action < 0:
                action = baseline(state) if baseline else logged[step_at[(yield state)]]
                if side == 0 and uniform() >= keep[state * actions + action]:
                    if paths[1] is path and rules.paired:
                        paths[1] = path.copy()
                        dealer.start(rider(paths, 1, state, action))
                    action = instead(rules.row.item(state, action))
            last = len(path) == limit - 1 and final[state]
            path.append(step_at[(yield states + (state + states * last) * actions + action)])
            state, action = following[path[-1]], -1

    pairs: list[list[list[int]]] = [[[]] * 2 for _ in starts]  # one path, until the two part
    waves = np.arange(len(starts)) * _SETTING_OUT * steps.stretches // len(starts)
    firsts = 2 * steps.offsets[:-1] + np.arange(len(ends))
    for wave, runs in enumerate(np.array_split(firsts, steps.stretches)):
        for place in np.flatnonzero(waves == wave).tolist():
            dealer.start(rider(pairs[place], 0, starts.item(place)))
        dealer.deal(queues, runs)
    taken = list(chain.from_iterable(pairs))
    length = np.array([len(path) for path in taken]).reshape(-1, 2)
    stop = np.array([following[path[-1]] if path else 0 for path in taken]).reshape(-1, 2)
    step = np.fromiter(chain.from_iterable(taken), np.int64)
    return Rides(step, length, np.where(length > 0, stop, starts[:, None]))


def _drawing(table: Floats, uniform: Callable[[], float]) -> Callable[[int], int]:
    width, sums = table.shape[1], np.cumsum(table, axis=1).ravel().data

    def draw(row: int) -> int:
        first, last = row * width, (row + 1) * width - 1
        return bisect_right(sums, uniform() * sums[last], first, last) - first

    return draw


def exceeds(scores: Floats, mean: float, spread: float, delta: float) -> bool:
    """Whether a bet against this mean wins, on independent scores of at least 0.

    If it is the true mean, that has a chance of at most `delta`. The stake depends on wealth and
    time alone, and is concave in wealth. So raising a score or lowering `mean` never undoes a win.
    `spread` is a guess at the scores' deviation, made without them.
    """
    wealth, quantile, most = delta * _TARGET, NormalDist().inv_cdf, 0.9 / mean
    paces = 1 / (spread * np.sqrt(2 * pi * np.arange(len(scores), 0, -1)))
    for excess, pace in zip((scores - mean).tolist(), paces.tolist(), strict=True):
        wealth += min(pace * exp(-(quantile(wealth) ** 2) / 2), most * wealth) * excess
        if not 1e-100 < wealth < _TARGET:
            break
    return wealth >= _TARGET


def lower_bound(scores: Floats, spread: float, delta: float) -> float:
    """The highest mean found that the scores exceed. They exceed every lower one too."""
    step, high = spread / sqrt(len(scores)), float(scores.mean())
    while (low := high - step) > 0 and not exceeds(scores, low, spread, delta):
        high, step = low, 2 * step
    low = max(low, 0.0)
    for _ in range(_HALVINGS if high > 0 else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if exceeds(scores, middle, spread, delta) else (low, middle)
    return low
