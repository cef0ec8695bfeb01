from collections import Counter, defaultdict, deque
from itertools import product
from math import sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, norm

from armor.kernel import replay
from armor.kernel.replay import END, UNKNOWN, Rules, Steps, exceeds, lower_bound, ride

# By state and action: each outcome's chance and next state. Both states can loop.
WORLD = {
    (0, 0): [(0.3, 0), (0.7, END)],
    (0, 1): [(1.0, 1)],
    (1, 0): [(0.6, 0), (0.4, 1)],
    (1, 1): [(1.0, END)],
}
LOGGER = np.array([[0.6, 0.4], [1.0, 0.0]])
OTHER = np.array([[1.0, 0.0], [0.5, 0.5]])
KEEP, INSTEAD = np.array([[0.25, 1.0], [1.0, 1.0]]), np.array([[0.0, 1.0], [1.0, 0.0]])
BY_STATE = np.array([[0, 0], [1, 1]])


def every_run(program):
    """The law of `program(choose)`, where `choose(chances)` picks a place."""
    law, prefixes = Counter(), [()]
    while prefixes:
        prefix, made, chance = prefixes.pop(), [], [1.0]

        def choose(chances, prefix=prefix, made=made, chance=chance):
            possible = [place for place, each in enumerate(chances) if each > 0]
            if len(made) >= len(prefix):
                prefixes.extend((*made, other) for other in possible[1:])
            made.append(prefix[len(made)] if len(made) < len(prefix) else possible[0])
            chance[0] *= chances[made[-1]]
            return made[-1]

        result = program(choose)
        law[result] += chance[0]
    return law


class Uniform:
    """A uniform draw that is settled only as far as comparisons need."""

    def __init__(self, choose):
        self.choose, self.low, self.high = choose, 0.0, 1.0

    def __mul__(self, total):
        assert total == pytest.approx(1)
        return self

    def __lt__(self, cut):
        share = min(max((cut - self.low) / (self.high - self.low), 0), 1)
        below = self.choose([share, 1 - share]) == 0
        self.low, self.high = (
            (self.low, min(cut, self.high)) if below else (max(cut, self.low), self.high)
        )
        return below

    def __ge__(self, cut):
        return not self < cut


def step(choose, state, action):
    outcomes = WORLD[state, action]
    return state, action, outcomes[choose([chance for chance, _ in outcomes])][1]


def episode(choose, policy, limit, state=0):
    steps = []
    while state != END and len(steps) < limit:
        steps.append(step(choose, state, choose(policy(state, steps))))
        state = steps[-1][2]
    return steps


def true_pair(choose, baseline, limit):
    """Two episodes that share steps until the candidate declines the baseline's action."""
    amended = baseline * KEEP + np.sum(baseline * (1 - KEEP), axis=1, keepdims=True) * INSTEAD
    shared, state = [], 0
    while state != END and len(shared) < limit:
        action = choose(baseline[state])
        if choose([KEEP[state, action], 1 - KEEP[state, action]]):
            halves = []
            for own, table in ((choose(INSTEAD[state]), amended), (action, baseline)):
                first, left = step(choose, state, own), limit - len(shared) - 1
                rest = episode(choose, lambda s, _, table=table: table[s], left, first[2])
                halves.append((*shared, first, *rest))
            return tuple(halves)
        shared.append(step(choose, state, action))
        state = shared[-1][2]
    return tuple(shared), tuple(shared)


def steps_of(runs):
    state, action, following = np.array([each for run in runs for each in run]).T.copy()
    return Steps(state, action, following, np.cumsum([0, *map(len, runs)]))


def paths_of(rides):
    return [part.tolist() for part in np.split(rides.step, np.cumsum(rides.length)[:-1])]


def learning(state, steps):
    """A logger that reads the past, which only a baseline of its own allows."""
    return LOGGER[state] if len(steps) != 1 else [0.0, 1.0]


@pytest.mark.parametrize(
    ("baseline", "logger", "lengths", "limit", "pairs", "reserve"),
    [
        (None, None, (2, 1), 2, 2, 0),
        (None, None, (2, 2), 2, 2, 1),
        (None, None, (2, 2, 1), 3, 1, 2),
        (OTHER, learning, (3, 1), 2, 2, 1),
        (OTHER, learning, (2, 2), 3, 1, 0),
    ],
)
def test_the_pairs_are_independent_true_episodes(
    monkeypatch, baseline, logger, lengths, limit, pairs, reserve
):
    """Every log and every draw is enumerated, and waiting riders finish on imaginary steps."""
    menu = [(*pair, following) for pair, outcomes in WORLD.items() for _, following in outcomes]
    rules = Rules(baseline, KEEP, BY_STATE, INSTEAD, limit, np.zeros(2, dtype=bool))
    deal, waited = replay.Dealer.deal, []

    def program(choose):
        def deal_and_imagine(dealer, queues, firsts):
            deal(dealer, queues, firsts[:-1])
            waited.append(dealer.riding > 0)
            dealer.paused.clear()
            while dealer.riding:
                queue = next(queue for queue, riders in dealer.waiting.items() if riders)
                if queue < 2:
                    place = 2 * [row[:2] for row in menu].index((queue, choose(LOGGER[queue])))
                else:
                    place = 2 * menu.index(step(choose, *divmod(queue - 2, 2))) + 1
                dealer._serve(dealer.waiting[queue].popleft(), firsts[-1] + place)

        monkeypatch.setattr(replay.Dealer, "deal", deal_and_imagine)
        runs = [episode(choose, logger or (lambda s, _: LOGGER[s]), cut) for cut in lengths]
        rows = [each for run in [*runs, menu] for each in run]
        starts, pauses = np.zeros(pairs, dtype=np.int64), np.full(10, float(reserve))
        rides = ride(steps_of([*runs, menu]), rules, starts, pauses, lambda: Uniform(choose))
        return tuple(tuple(rows[place] for place in path) for path in paths_of(rides))

    found = every_run(program)
    one = every_run(
        lambda choose: true_pair(choose, LOGGER if baseline is None else baseline, limit)
    )
    expected = {
        sum(each, ()): np.prod([one[pair] for pair in each]) for each in product(one, repeat=pairs)
    }
    assert dict(found) == pytest.approx(expected, abs=1e-13)
    assert 0 < np.mean(waited) < 1 or pairs == 2


def plain_ride(rows, choice, baseline, starts, limit, final):
    """The same in plain loops, for policies that draw nothing and runs that never pause."""
    queues, paths = defaultdict(deque), [[[], None] for _ in starts]

    def go_on(pair, side, state):
        riding = state >= 0 and len(paths[pair][side]) < limit
        if riding and baseline is None:
            queues[state].append((pair, side))
        elif riding:
            propose(pair, side, state, baseline[state])

    def propose(pair, side, state, action):
        if side == 0 and choice[state][action] != action and paths[pair][1] is None:
            paths[pair][1] = list(paths[pair][0])
            propose(pair, 1, state, action)
        action = choice[state][action] if side == 0 else action
        is_last = len(paths[pair][side]) == limit - 1 and final[state]
        queues[state, action, is_last].append((pair, side))

    for pair, start in enumerate(starts):
        go_on(pair, 0, start)
    for place, (state, action, following) in enumerate(rows):
        if queues[state]:
            propose(*queues[state].popleft(), state, action)
        if queue := queues[state, action, following == UNKNOWN]:
            pair, side = queue.popleft()
            paths[pair][side].append(place)
            go_on(pair, side, following)
    return [path for own, other in paths for path in (own, own if other is None else other)]


@given(st.integers(0, 10**6), st.booleans(), st.integers(1, 6), st.sampled_from([0, 1, 3]))
def test_a_plain_twin_agrees_and_no_step_serves_twice(seed, logged, limit, reserve):
    rng = np.random.default_rng(seed)
    rows = rng.integers([0, 0, UNKNOWN], [3, 3, 3], (120, 3)).tolist()
    runs = [rows[start : start + 4] for start in range(0, 120, 4)]
    choice = np.where(rng.random((3, 3)) < 0.5, np.arange(3), rng.integers(0, 3, (3, 3)))
    baseline, final = None if logged else rng.integers(0, 3, 3), rng.random(3) < 0.5
    table, keep = None if logged else np.eye(3)[baseline], 1.0 * (choice == np.arange(3))
    rules, starts = Rules(table, keep, choice, np.eye(3), limit, final), rng.integers(0, 3, 8)
    rides = ride(steps_of(runs), rules, starts, np.full(21, float(reserve)), rng.random)
    paths = paths_of(rides)
    if reserve == 0:
        assert paths == plain_ride(rows, choice, baseline, starts, limit, final)
    served = []
    for start, own, other in zip(starts, paths[::2], paths[1::2], strict=True):
        shared = sum(first == second for first, second in zip(own, other, strict=False))
        served += own + other[shared:]
        for path in (own, other):
            states = [start, *(rows[place][2] for place in path)]
            assert [rows[place][0] for place in path] == states[:-1]
    assert len(served) == len(set(served))
    reward = rng.random(120)
    sums = [sum(0.9**time * reward[place] for time, place in enumerate(path)) for path in paths]
    assert rides.collected(reward, 0.9).ravel() == pytest.approx(sums)


def plain_exceeds(scores, mean, spread, delta):
    wealth = delta / 1.15
    for done, score in enumerate(scores):
        stake = norm.pdf(norm.ppf(wealth)) / (spread * sqrt(len(scores) - done))
        wealth += min(stake, 0.9 * wealth / mean) * (score - mean)
        if wealth >= 1 / 1.15:
            return True
    return False


@given(st.integers(0, 10**6), st.floats(0.01, 2), st.floats(0.01, 0.5))
def test_raising_a_score_or_lowering_the_mean_never_undoes_a_win(seed, spread, delta):
    rng = np.random.default_rng(seed)
    scores = rng.choice([0, 0.9, 1, 1.2, 2], 30, p=[0.05, 0.2, 0.3, 0.25, 0.2])
    bound = lower_bound(scores, spread, delta)
    if bound > 0:
        assert plain_exceeds(scores, bound, spread, delta)
        assert exceeds(scores, bound * rng.random(), spread, delta)
        for place in range(30):
            raised = scores + (np.arange(30) == place) * rng.random() ** 3
            assert exceeds(raised, bound, spread, delta)
    assert bound == pytest.approx(scores.mean(), abs=spread) or not plain_exceeds(
        scores, bound + 0.02 * scores.mean(), spread, delta
    )


@pytest.mark.parametrize("chance", [0.5, 0.9, 0.995])
@pytest.mark.parametrize("guess", [0.1, 1, 3])
def test_the_exact_level_on_every_sequence(chance, guess):
    spread, size = guess * sqrt(chance * (1 - chance)), 11
    wins = [
        s for s in product((0.0, 1.0), repeat=size) if exceeds(np.array(s), chance, spread, 0.2)
    ]
    assert sum(chance ** sum(s) * (1 - chance) ** (size - sum(s)) for s in wins) <= 0.2


def test_the_bound_spends_most_of_its_level_and_is_nearly_the_normal_one():
    scores = np.random.default_rng(0).choice([0.0, 1, 2], (3000, 400), p=[0.1, 0.8, 0.1])
    spread = sqrt(0.2)
    wins = sum(exceeds(each, 1, spread, 0.05) for each in scores)
    assert binom.ppf(1e-4, 3000, 0.042) < wins < binom.ppf(1 - 1e-4, 3000, 0.05)
    margins = [each.mean() - lower_bound(each, spread, 0.05) for each in scores[:100]]
    assert np.mean(margins) * sqrt(400) / spread == pytest.approx(1.75, abs=0.15)
