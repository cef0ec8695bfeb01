"""Markov worlds that played no part in the design of replay. Tune nothing to them."""

from itertools import product

import numpy as np

from armor.domains.domain import Domain, Outcomes, numbered_actions, numbered_states
from armor.models.counts import END


def maintenance():
    """A machine wears over 25 shifts, under three loads. It can run, run gently or be serviced."""
    wears, loads = 8, 3

    def outcomes():
        for wear, load, action, next_load in product(*map(range, (wears, loads, 3, loads))):
            pair, share = (wear * loads + load) * 3 + action, 0.2 + 0.4 * (next_load == load)
            if action == 2:
                yield pair, share, next_load, 0.0
                continue
            pace = (1, 0.6)[action]
            breaks, worsens = 0.004 * wear**2 * pace**3, (0.25 + 0.15 * load) * pace**2
            output = pace * (0.6 + 0.2 * load) * (1 - 0.04 * wear)
            yield pair, share * breaks, END, 0.0
            for after, chance in (min(wear + 1, wears - 1), worsens), (wear, 1 - worsens):
                yield pair, share * (1 - breaks) * chance, after * loads + next_load, output

    service = np.repeat(0.05 + 0.04 * np.arange(wears), loads)
    return Domain(
        name="maintenance",
        outcomes=Outcomes.listed(outcomes()),
        start=np.repeat(np.arange(wears) < 3, loads) / 9,
        observed=numbered_states(wears * loads),
        actions=numbered_actions(3),
        logging=np.c_[0.7 * (1 - service), 0.3 * (1 - service), service],
        horizon=25,
        reward_range=(0, 1),
        return_range=(0, 25),
    )


def course():
    """Twelve lessons, at five levels of morale. Hard work moves on faster, and drives some away."""
    lessons, morales = 12, 5

    def outcomes():
        for lesson, morale, level in product(range(lessons), range(morales), range(4)):
            pair, quits = (lesson * morales + morale) * 4 + level, 0.12 * 0.4**morale + 0.004
            passes = np.clip(0.95 - 0.2 * level + 0.06 * morale - 0.02 * lesson, 0.05, 0.95)
            ahead, happier = lesson + level, min(morale + 1, morales - 1)
            done = ahead >= lessons
            yield pair, quits, END, 0.0
            yield pair, (1 - quits) * passes, END if done else ahead * morales + happier, 1.0 * done
            yield pair, (1 - quits) * (1 - passes), lesson * morales + max(morale - 2, 0), 0.0

    return Domain(
        name="course",
        outcomes=Outcomes.listed(outcomes()),
        start=(np.arange(lessons * morales) < morales) / morales,
        observed=numbered_states(lessons * morales),
        actions=numbered_actions(4),
        logging=np.tile([0.2, 0.4, 0.3, 0.1], (lessons * morales, 1)),
        horizon=40,
        return_range=(0, 1),
    )
