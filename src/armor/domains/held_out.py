"""The log that a domain leaves when a policy runs in it with a holdout."""

from dataclasses import replace

import numpy as np

from armor.domains.domain import Domain, Outcomes
from armor.models.counts import END
from armor.policies.base import DEFER
from armor.policies.holdout import HELD_OUT, SHARE, Holdout, Sides
from armor.tables.columns import Column, NumberColumn, Rows
from armor.tables.labels import KeyIndex


def held_out_table(world: Domain, holdout: Holdout, episodes: int, seed: int) -> dict[str, Column]:
    """The columns that `apply --holdout` would log. The domain's logger is the running system."""
    log = _doubled(world, holdout).simulate(episodes, seed)
    sides = Sides.of(holdout.policy, holdout.baseline, log.state, log.actions)
    action = np.array(list(map(KeyIndex(sides.keys).find, log.actions)))[log.action]
    start = np.full(episodes, holdout.share)
    chance, _ = sides.chances(action, log.numbers(HELD_OUT) == 1, log.offsets, start)
    logger = log.choices(world.logging_policy)
    defers = sides.mixed(chance, -1)
    propensity = sides.mixed(chance, action) + defers * logger.table[logger.cell, log.action]
    added = {"propensity": np.minimum(propensity, 1), SHARE: start[log.episode]}
    if defers.any():
        acting = {*holdout.policy.keys, *holdout.baseline.keys, DEFER}
        for place, key in enumerate(sides.keys):
            added |= {f"p_{key[0]}": sides.mixed(chance, place)} if key in acting else {}
    columns = {name: log.source.column(name) for name in log.source.names}
    return columns | {name: NumberColumn(values) for name, values in added.items()}


def _doubled(world: Domain, holdout: Holdout) -> Domain:
    """Two copies of the world: the policy acts in the first, and its baseline in the second."""
    old, states = world.outcomes, len(world.start)
    following = np.where(old.next_state == END, END, old.next_state + states)
    side, state = np.divmod(np.arange(2 * states), states)
    return replace(
        world,
        outcomes=Outcomes(
            np.concatenate([old.pair, old.pair + world.logging.size]),
            np.tile(old.probability, 2),
            np.concatenate([old.next_state, following]),
            np.tile(old.reward, 2),
        ),
        start=np.outer([1 - holdout.share, holdout.share], world.start).ravel(),
        observed=Rows(
            {**world.observed.take(state).columns, HELD_OUT: NumberColumn(side)}, len(side)
        ),
        logging=np.vstack([world.table(holdout.policy), world.table(holdout.baseline)]),
    )
