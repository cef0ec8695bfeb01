"""Domains whose logger saw something that bears on the outcome, and that the log leaves out.

Each has the most misleading confounder of its strength Γ. Always taking the action "bold" looks
like an improvement, and no policy gains anything.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from armor.domains.domain import Domain, Outcomes, numbered_states
from armor.logs.log import Log
from armor.models.counts import END
from armor.policies.base import Policy

STRENGTH = 2.0
_BOLD = (0.3, 0.5, 0.6)  # the logger's chance in each state that the log shows


class Observational(Domain):
    """Its logs have no propensities. Those of a policy of one's own are as usual."""

    def simulate(
        self, episodes: int, seed: int = 0, *, policy: Policy | None = None, cut_at: int = 10_000
    ) -> Log:
        log = super().simulate(episodes, seed, policy=policy, cut_at=cut_at)
        return log if policy else replace(log, logging_policy=None, propensity=None)


def confounded(strength: float = STRENGTH, horizon: int = 1) -> Domain:
    """At each step one is lucky or not, afresh. The lucky are paid 1, and reach a better state.

    The logger's odds of the bold action are Γ times the usual for the lucky, and 1/Γ times for the
    rest.
    """
    usual = np.array(_BOLD) / (1 - np.array(_BOLD))
    bold = 1 / (1 + 1 / np.outer(usual, [1 / strength, strength]))
    lucky = (np.array(_BOLD) - bold[:, 0]) / (bold[:, 1] - bold[:, 0])
    luck, top, outcomes = np.column_stack([1 - lucky, lucky]), len(_BOLD) - 1, []
    for shown, is_lucky, action in np.ndindex(len(_BOLD), 2, 2):
        pair, then = 4 * shown + 2 * is_lucky + action, top * is_lucky
        if horizon == 1:
            outcomes.append((pair, 1.0, END, 1.0 * is_lucky))
        else:
            outcomes += [(pair, luck[then, each], 2 * then + each, is_lucky) for each in (0, 1)]
    return Observational(
        name="confounded" if horizon == 1 else "confounded-steps",
        outcomes=Outcomes.listed(outcomes),
        start=luck.ravel() / len(_BOLD),
        observed=numbered_states(len(_BOLD)).take(np.arange(luck.size) // 2),
        actions=("usual", "bold"),
        logging=np.column_stack([1 - bold.ravel(), bold.ravel()]),
        horizon=horizon,
        reward_range=(0, 1),
    )


CONFOUNDED: dict[str, Callable[[], Domain]] = {
    "confounded": confounded,
    "confounded-steps": lambda: confounded(horizon=4),
}
