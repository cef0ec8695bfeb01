"""Logs made as a service would make them: `apply` chooses each step, and a domain answers."""

import numpy as np
import pandas as pd

import armor
from armor.kernel.arrays import draw
from armor.models.counts import END


def deployed(domain, policy, episodes, seed=0, **options):
    """Where the policy defers, the domain's own logger is the running system."""
    rng, outcomes, width = np.random.default_rng(seed), domain.outcomes, len(domain.actions)
    observed = pd.DataFrame(domain.observed.groups()[1], columns=domain.observed.names)
    observed = observed.iloc[domain.observed.groups()[0]]
    cumulative = np.cumsum(outcomes.probability)
    episode = seed * 10**9 + np.arange(episodes)
    state = rng.choice(len(domain.start), episodes, p=domain.start)
    chance, steps = np.full(episodes, np.nan), []
    while len(episode) and len(steps) != domain.horizon:
        rows = {name: values.to_numpy()[state] for name, values in observed.items()}
        rows |= {"episode": episode, "step": 0 * episode + len(steps), "held_out_chance": chance}
        step = pd.DataFrame(dict(armor.apply(policy, rows, seed=seed, **options)))
        action = step.action.map({name: place for place, name in enumerate(domain.actions)})
        own = draw(domain.logging[state], rng.random(len(state)))
        action = np.where(action.isna(), own, action).astype(int)
        step["action"] = np.array(domain.actions)[action]
        if "p_(defer)" in step:
            acting = step.reindex(columns=[f"p_{name}" for name in domain.actions], fill_value=0)
            system = step["p_(defer)"] * domain.logging[state, action]
            step["propensity"] = acting.to_numpy()[np.arange(len(step)), action] + system
        outcome = np.searchsorted(cumulative, state * width + action + rng.random(len(state)))
        steps.append(step.assign(reward=outcomes.reward[outcome]))
        live = outcomes.next_state[outcome] != END
        episode, state = episode[live], outcomes.next_state[outcome][live]
        chance = np.asarray(step.get("next_held_out_chance", chance))[live]
    return pd.concat(steps).sort_values(["episode", "step"], ignore_index=True)
