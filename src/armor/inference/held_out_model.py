"""An approximate test for Markov states: the gain in a model fitted to held-out episodes.

Its standard error comes from the delta method, which sums each step's influence on that gain.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from armor.errors import InputError
from armor.inference import wording
from armor.inference.claim import Claim
from armor.inference.evidence import Evidence
from armor.inference.finding import Guarantee
from armor.inference.large_sample import large_sample_evidence, likely_limits
from armor.inference.support import Support
from armor.kernel.arrays import Floats, run_sums
from armor.logs.log import Log
from armor.logs.split import unit_offsets
from armor.models.counts import (
    UNKNOWN,
    Counts,
    logged_next,
    mean_choices,
    successors,
    without_cut_bias,
)
from armor.policies.base import Policy

_POOLED_VISITS = 0.2  # without them, a rare self-loop could trap a policy in the fitted model
_MOST_UNSEEN = 0.1  # of the change in occupancy
_BLIND = "too much of the change is to actions that the test episodes never show"


@dataclass(frozen=True, eq=False)
class _Valued:
    """One policy in the fitted model."""

    value: float
    occupancy: Floats  # states × actions, as the policy means to act
    by_step: Floats  # each step's influence on the value
    presence: Floats  # each step's share of its state's occupancy
    doubt: Floats  # states × actions: occupancy × the spread of what follows that state


class _Model:
    def __init__(self, log: Log, claim: Claim) -> None:
        self.log, self.gamma = log, claim.question.gamma
        self.state, keys = log.state.groups()
        following = successors(log, self.state, logged_next(log))
        self.following = without_cut_bias(log, following, claim.question.steps(log))
        self.counts = Counts.of(log, self.state, self.following, len(keys))
        self.mdp = self.counts.fitted(self.gamma, claim.question.steps(log))
        self.steps = self.counts.visits.sum(axis=1, keepdims=True)
        self.shares = self.counts.visits / self.steps
        self.pair = self.state * len(log.actions) + log.action

    def valued(self, policy: Policy) -> _Valued:
        """Deferring, or taking an action never logged in a state, counts as acting like the log."""
        log, counts, state = self.log, self.counts, self.state
        choices = mean_choices(log.choices(policy), state, len(self.steps))
        meant = choices.over(log.actions)
        own = meant * counts.visits / (counts.visits + _POOLED_VISITS)
        pooled = 1 - own.sum(axis=1, keepdims=True)
        acting = own + pooled * self.shares

        known = self.following != UNKNOWN
        share_known = (counts.outcomes / np.maximum(counts.visits, 1)).ravel()[self.pair]
        presence, worth = np.zeros(len(acting)), np.zeros(log.steps)
        for visiting, next_values in self.mdp.stages(acting):
            # A step that tells nothing of what follows stands in for its pair's mean.
            usual = (self.mdp.transition @ next_values)[self.pair]
            surprise = np.append(next_values, [0, 0])[self.following] - usual
            ahead = usual + np.divide(surprise, share_known, np.zeros(log.steps), where=known)
            worth += visiting[state] * (log.reward + self.gamma * ahead)
            presence += visiting

        state_mean = np.bincount(state, worth) / self.steps[:, 0]
        centred = worth - state_mean[state]
        visits = counts.visits.ravel()
        # A pair seen once or twice would look certain if measured from its own mean.
        residual = (
            centred - (np.bincount(self.pair, centred, len(visits)) / (visits + 1))[self.pair]
        )
        by_step = residual * own.ravel()[self.pair] / visits[self.pair]
        by_step += centred * (pooled / self.steps)[state, 0]
        values, first = self.mdp.state_values(acting), log.offsets[:-1]
        value = float(self.mdp.start @ values)
        by_step[first] += (values[state[first]] - value) / log.episodes
        spread = np.sqrt(np.bincount(state, centred**2)[:, None] / self.steps)
        share = (presence / self.steps[:, 0])[state]
        return _Valued(value, presence[:, None] * meant, by_step, share, spread * meant)


class HeldOutModelTest:
    guarantee: ClassVar[Guarantee] = "approximate"

    def __init__(self, train: Log, claim: Claim) -> None:
        if train.one_step and train.next_state is not None:
            raise InputError(
                "This test needs whole episodes, and these rows are separate steps.",
                "Name the episodes with --episode, or leave out --approximate.",
            )
        self.train, self.claim = train, claim
        self._models: dict[Log, tuple[_Model, Support, _Valued]] = {}

    def assumptions(self) -> tuple[str, ...]:
        return wording.MARKOV, wording.SUPPORT, wording.LARGE_SAMPLE

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        if log not in self._models:
            model = _Model(log, self.claim)
            self._models[log] = model, Support(self.train, log), model.valued(self.claim.baseline)
        model, support, old = self._models[log]
        new, visits = model.valued(policy), model.counts.visits
        rival: Policy | None = self.claim.baseline
        if self.claim.benchmark is not None:
            nothing = np.zeros(log.steps)
            old, rival = (
                _Valued(self.claim.benchmark, 0 * visits, nothing, nothing, 0 * visits),
                None,
            )

        change, unseen = np.abs(new.occupancy - old.occupancy), visits == 0
        blind = change[unseen].sum() > _MOST_UNSEEN * change.sum()
        low, high = likely_limits(log, self.claim.question)
        harm = np.where(new.occupancy > old.occupancy, new.value - low, high - old.value)
        blind_loss = new.presence @ support.blind_shift(policy, rival) * (new.value - low)
        blind_loss += (
            old.presence @ support.blind_shift(self.claim.baseline, policy) * (high - old.value)
        )
        by_episode = run_sums(new.by_step - old.by_step, log.offsets)
        return large_sample_evidence(
            new.value - old.value,
            run_sums(by_episode, unit_offsets(log)),
            hidden_variance=float(np.sum((new.doubt - old.doubt)[unseen] ** 2)),
            worst_pull=float(np.max(change * harm / (visits + 1))),
            blind_loss=float(blind_loss),
            width=high - low,
            caveat=_BLIND if blind else "",
        )
