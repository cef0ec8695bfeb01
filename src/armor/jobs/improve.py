"""The main job: from a log to adopt or keep."""

from typing import Any

from armor.errors import InputError
from armor.jobs.certified import certified
from armor.jobs.held_out import held_out
from armor.jobs.method import Method
from armor.logs.log import Log
from armor.logs.policy import policy_for
from armor.logs.question import Question
from armor.logs.read import read_log
from armor.options import name_of, recorded, shared_out
from armor.policies.file import fingerprint
from armor.safety import wording
from armor.safety.baseline import baseline_for
from armor.safety.certificate import Markov
from armor.safety.decide import decide
from armor.safety.drift import propensities_drift
from armor.safety.finding import Candidate
from armor.safety.goal import Goal
from armor.safety.verdict import Verdict
from armor.version import __version__


def improve(log: Any, **options: Any) -> Verdict:
    """Look for a better policy, and adopt it only if the log shows that it is better.

    The chance of adopting a policy that is not better is at most `delta`. The keywords are the
    fields of `Question`, `Method`, `Goal` and `Markov`. `baseline` and `candidate` may also be a
    `Policy` or a data frame, and `search` a function from a `Task` to a policy.
    """
    question, method, goal, markov = shared_out(options, Question, Method, Goal, Markov)
    log = read_log(log)
    baseline, baseline_name = baseline_for(log, method.baseline, explicit=method.certifies)
    log, candidate = log.with_actions(baseline.keys), None
    if method.candidate is not None:
        policy = policy_for(log, method.candidate)
        candidate = Candidate(name_of(method.candidate, "your candidate"), policy)
        log = log.with_actions(policy.keys)
    outcomes = goal.outcomes(log, baseline, question)

    if method.certifies:
        findings, assumptions = certified(log, outcomes, method, candidate, markov)
    else:
        findings, assumptions = held_out(log, outcomes, method, candidate)

    verdict = decide(
        log,
        outcomes[0].aim,
        findings,
        guarantee="approximate" if method.approximate else "finite-sample",
        assumptions=[*assumptions, *wording.of_the_run(log, method.baseline)],
        baseline_name=baseline_name,
        record={
            "version": __version__,
            "seed": question.seed,
            "log": log.source.name,
            "checksum": log.source.checksum,
            "baseline_checksum": fingerprint(baseline),
            "reading": {name: value for name, value in log.settings.items() if name != "notes"},
            "settings": recorded(question, method, goal, markov),
        },
    )
    if verdict.adopted and not method.certifies:
        _refuse_a_learning_logger(log, method.baseline)
    return verdict


def _refuse_a_learning_logger(log: Log, baseline: Any) -> None:
    """Beating the past of a logger that learns says nothing about what it does now."""
    accepted = isinstance(baseline, str) and baseline == "logged"
    in_order = baseline is not None and log.time is not None
    if not (accepted or in_order) and propensities_drift(log):
        raise InputError(
            "The propensities change along the log, so the logger may have been learning, and a "
            "policy that beats its past may be worse than it is now.",
            "Give --time and a fixed --baseline; or say --baseline logged to compare with the "
            "logger's past average.",
            file=log.source.name,
        )
