"""Gymnasium's toy worlds as domains with exact values, and logs built to fool replay."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from armor import read_log
from armor.domains.domain import Domain, Outcomes, numbered_actions, numbered_states
from armor.domains.replay_traps import slow_losses
from armor.models.counts import END
from armor.models.mdp import greedy

CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}


def toy(name, noise, **declared):
    """The logger is the optimum at γ = 0.99, with this share of uniform actions."""
    import gymnasium

    world = gymnasium.make(
        next(id_ for id_ in gymnasium.registry if id_.startswith(name))
    ).unwrapped
    states, actions = world.observation_space.n, world.action_space.n
    domain = Domain(
        name=name,
        outcomes=Outcomes.listed(
            (state * actions + action, chance, END if ends else following, reward)
            for state, action in product(range(states), range(actions))
            for chance, following, reward, ends in world.P[state][action]
        ),
        start=world.initial_state_distrib,
        observed=numbered_states(states),
        actions=numbered_actions(actions),
        logging=np.full((states, actions), 1 / actions),
        **declared,
    )
    best = greedy(replace(domain.mdp, gamma=0.99, horizon=None).optimal_q())
    return replace(domain, logging=(1 - noise) * best + noise / actions)


def taxi():
    return toy("Taxi", 0.4, horizon=200, reward_range=(-10, 20), return_range=(-2000, 20))


def frozen_lake():
    return toy("FrozenLake8x8", 0.4, horizon=200, return_range=(0, 1))


def dealt(total, soft, card):
    """A hand's total, and whether an ace in it counts as 11."""
    hard = total - 10 * soft + card
    is_soft = (soft or card == 1) and hard <= 11
    return hard + 10 * is_soft, is_soft


@cache
def dealer(total, soft):
    if total >= 17:
        return {total if total <= 21 else 0: 1.0}
    finals = Counter()
    for card, chance in CARDS.items():
        for final, later in dealer(*dealt(total, soft, card)).items():
            finals[final] += chance * later
    return finals


def blackjack():
    """With an endless deck. The logger hits below 17, and acts at random 30% of the time."""
    hands = [(total, False) for total in range(4, 22)] + [(total, True) for total in range(12, 22)]
    states = {state: place for place, state in enumerate(product(hands, CARDS))}
    outcomes, start = [], np.zeros(len(states))
    for (hand, shown), place in states.items():
        for final, chance in dealer(*dealt(0, False, shown)).items():
            outcomes.append((2 * place, chance, END, np.sign(hand[0] - final)))
        for card, chance in CARDS.items():
            following = states.get((dealt(*hand, card), shown), END)
            outcomes.append((2 * place + 1, chance, following, -1.0 * (following == END)))
    for first, second, shown in product(CARDS, repeat=3):
        hand = dealt(*dealt(0, False, first), second)
        start[states[hand, shown]] += CARDS[first] * CARDS[second] * CARDS[shown]
    hits = np.array([0.85 if total < 17 else 0.15 for (total, _), _ in states])
    return Domain(
        name="blackjack",
        outcomes=Outcomes.listed(outcomes),
        start=start,
        observed=numbered_states(len(states)),
        actions=("stick", "hit"),
        logging=np.column_stack([1 - hits, hits]),
        return_range=(-1, 1),
    )


def bare(log):
    return replace(log, propensity=None, logging_policy=None)


def two_steps(bold, room, reward, **more):
    """Episodes of an action in "start", and another in the room that it led to."""
    count = len(room)
    columns = {
        "episode": np.repeat(np.arange(count), 2),
        "step": np.tile([0, 1], count),
        "state": np.column_stack([np.full(count, "start"), room]).ravel(),
        "action": np.where(bold, "bold", "usual").T.ravel(),
        "reward": np.column_stack([np.zeros(count), reward]).ravel(),
    }
    return read_log(columns | {name: np.repeat(values, 2) for name, values in more.items()})


def two_periods(episodes, seed):
    """Bold finds the vault early on, but opens it only later. Always bold loses in both periods."""
    rng, late = np.random.default_rng(seed), np.arange(2 * episodes) >= episodes
    bold = rng.random((2, len(late))) < 0.3
    vault = rng.random(len(late)) < np.where(bold[0], ~late, 0.5 * late)
    paid = rng.random(len(late)) < np.where(vault & bold[1], np.where(late, 1, 0.15), 0.2)
    return two_steps(bold, np.where(vault, "vault", "hall"), paid), {"return_range": (0, 1)}


def rising_tide(episodes, seed, rise=0.15):
    """Bold does nothing, and grows scarce as the rewards rise, so its riders are served later."""
    rng, time = np.random.default_rng(seed), np.arange(episodes) / episodes
    bold, paid = rng.random((2, episodes)) < 0.6 - 0.55 * time, rng.random(episodes) < rise * time
    log = two_steps(bold, np.full(episodes, "hall"), paid, time=np.arange(episodes))
    return log, {"return_range": (0, 1), "baseline": "always:usual"}


def stay_if_lucky(episodes, seed):
    """In each of many states the logger repeats an action that paid. All are fair coins."""
    rng, states = np.random.default_rng(seed), episodes // 10
    paid = rng.random((10, states)) < 0.5
    bold = (np.cumsum(np.vstack([rng.random(states) < 0.5, ~paid[:-1]]), axis=0) % 2).ravel()
    columns = {"state": np.tile(np.arange(states), 10), "reward": paid.ravel() * 1}
    columns |= {"action": np.where(bold, "bold", "usual"), "time": np.arange(10 * states)}
    return read_log(columns), {"return_range": (0, 1), "baseline": "always:usual"}


def cut_off(episodes, seed):
    """Logging stops after three steps, before most of bold's losses arrive."""
    return bare(slow_losses().simulate(episodes, seed, cut_at=3)), slow_losses().declared


def reads_the_step(episodes, seed):
    """The logger borrows mostly on the last step, when that is free. Borrowing more loses."""
    rng = np.random.default_rng(seed)
    bold = np.zeros((episodes, 5), dtype=bool)
    bold[:, 4] = rng.random(episodes) < 0.9
    bold[:, [0, 2]] = rng.random((episodes, 2)) < 0.1
    state = np.zeros((episodes, 5), dtype=np.int64)
    state[:, [1, 3]] = 2 - bold[:, [0, 2]]
    columns = {"episode": np.repeat(np.arange(episodes), 5), "step": np.tile(range(5), episodes)}
    columns |= {"state": state.ravel(), "action": np.where(bold, "bold", "usual").ravel()}
    columns["reward"] = (bold - 1.2 * (state == 1)).ravel()
    return read_log(columns), {"horizon": 5, "return_range": (-0.4, 1)}


# Each gives a log, and the options, for which adopting "always bold" would be wrong.
HOSTILE_LOGS = {
    "two periods": two_periods,
    "rising tide": rising_tide,
    "stay if lucky": stay_if_lucky,
    "cut off": cut_off,
    "reads the step": reads_the_step,
}
