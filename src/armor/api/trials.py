"""One trial of an audit: simulate a log, let a method decide, and look up the true gain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from armor.api.improve import improve
from armor.api.method import Method
from armor.bounds.registry import BOUNDS
from armor.domains.domain import Domain
from armor.domains.export import Export
from armor.errors import InputError
from armor.estimators.weights import step_ratios
from armor.inference.certificate import Markov
from armor.inference.goal import Goal
from armor.kernel.scores import episode_weights
from armor.logs.log import Log
from armor.logs.policy import as_policy
from armor.logs.question import Question
from armor.logs.split import Units
from armor.options import split_options
from armor.policies.base import Policy
from armor.search.armor import Armor
from armor.search.penalised import RewardAdjusted
from armor.search.registry import named_search
from armor.search.task import Task, proposals_of

_ROUNDING = 1e-9  # of the largest reward
UNSOUND_TESTS = ("none", "naive-t")  # `improve` does not offer these

# Each method is keywords for `improve`.
METHODS: dict[str, dict[str, Any]] = {
    "default": {},
    "approximate": {"approximate": True},
    "markov": {"markov": True},
    "markov-approximate": {"markov": True, "approximate": True},
    **{
        f"{search}-{test}": {"search": search, "test": test, "approximate": test != "cut"}
        for search in ("hcpi", "hcpi-k-fold")
        for test in ("cut", "student-t", "bca")
    },
    "naive-t": {"search": RewardAdjusted(kappa=0), "test": "naive-t"},
    "armor-alone": {"search": Armor(), "test": "none"},
    **{
        f"{search}-alone": {"search": search, "test": "none"}
        for search in ("spibb", "spibb-leq", "soft-spibb", "ramdp", "robust")
    },
}


@dataclass(frozen=True)
class Trial:
    adopted: bool
    gain: float = 0.0  # exact, of the policy that is run afterwards
    refusal: str = ""  # why the method gave no verdict


@dataclass(frozen=True, eq=False)
class Trials:
    """A pure function from a seed to a trial. It pickles if the method's keywords do."""

    domain: Domain | Export
    episodes: int
    method: Mapping[str, Any]
    propensities_only: bool = False
    cut_at: int = 10_000  # steps

    def __call__(self, seed: int) -> Trial:
        try:
            log = self.domain.simulate(self.episodes, seed, cut_at=self.cut_at)
            if self.propensities_only:
                log = replace(log, logging_policy=None)
            options = {**self.domain.declared, **self.method}
            policy = _adopted(log, options | ({"search": None} if "candidate" in options else {}))
        except InputError as error:
            return Trial(False, refusal=error.problem)
        if policy is None:
            return Trial(False)
        gain = self.domain.value(policy) - self.domain.value()
        return Trial(True, gain if abs(gain) > rounding_of(self.domain) else 0.0)


def rounding_of(domain: Domain | Export) -> float:
    """How far a computed gain may lie from the exact one."""
    if isinstance(domain, Export):
        return _ROUNDING
    return _ROUNDING * float(np.abs(domain.outcomes.reward).max())


def _adopted(log: Log, options: Mapping[str, Any]) -> Policy | None:
    if options.get("test") not in UNSOUND_TESTS:
        verdict = improve(log, **options)
        return verdict.policy if verdict.adopted else None
    question, method, goal, _ = split_options(options, Question, Method, Goal, Markov)
    if method.test == "none":
        return _candidate(log, question, method)
    # Student's t on (w − 1)·G, with returns as logged and every episode taken as independent.
    train, test, _ = Units.of(log, question.seed).split(0.5)
    if (policy := _candidate(train, question, method)) is None:
        return None
    scores = (episode_weights(step_ratios(test, policy), test.offsets) - 1) * question.returns(test)
    required = goal.claims(log, log.logger, question)[0].required
    return policy if BOUNDS["student-t"].lower(scores, delta=question.delta) > required else None


def _candidate(log: Log, question: Question, method: Method) -> Policy | None:
    if method.candidate is not None:
        return as_policy(log, method.candidate)
    search = named_search(method.search)[1] if method.search else Armor()
    proposals = proposals_of(search, Task(log, log.logger, question))
    return proposals[-1].policy if proposals else None
