"""The main job: from a log to adopt or keep."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from armor.api.held_out import held_out
from armor.api.markov import markov_findings
from armor.api.method import Method
from armor.api.neural import improve_neurally
from armor.errors import InputError
from armor.inference import wording
from armor.inference.baseline import baseline_for
from armor.inference.certificate import Markov
from armor.inference.decide import decide
from armor.inference.drift import propensities_drift
from armor.inference.finding import Candidate
from armor.inference.goal import Goal
from armor.inference.verdict import Verdict
from armor.logs.large import open_in_shards
from armor.logs.log import Log
from armor.logs.policy import policy_for
from armor.logs.question import Question
from armor.logs.read import record_of
from armor.logs.shards import Sharded
from armor.options import name_of, recorded, split_options
from armor.policies.base import DEFER, Policy
from armor.policies.file import fingerprint
from armor.search.neural import Neural


def improve(log: Any, *, executor: Any = None, **options: Any) -> Verdict:
    """Look for a better policy, and adopt it only if the log shows that it is better.

    The chance of adopting a policy that is not better is at most `delta`. The keywords are the
    fields of `Question`, `Method`, `Goal`, `Markov` and `Neural`. `baseline` and `candidate` may
    also be a `Policy` or a data frame, and `search` a function from a `Task` to a policy.
    `executor`, which may be a Dask client, runs the shards of a large log.
    """
    settings = split_options(options, Question, Method, Goal, Markov, Neural)
    question, method, goal, *_ = settings
    policies, columns = [method.baseline, method.candidate], [each[0] for each in goal.guardrail]
    with open_in_shards(
        log, question, executor, shardable=method.can_shard, policies=policies, columns=columns
    ) as (log, sharded):
        return _unless_the_logger_learned(_verdict(log, sharded, settings), log, method)


def _verdict(log: Log, sharded: Sharded | None, settings: Sequence[Any]) -> Verdict:
    question, method, goal, markov, neural = settings
    if method.averages_logger:  # bets in order of time would beat an improving logger early on
        log = replace(log, time=None)
    if method.search == "neural":
        record = partial(_record, log, settings)
        return improve_neurally(log, question, method, goal, markov, neural, record)
    if neural != Neural():
        raise InputError("An option of the neural search is set.", "Add --search neural.")
    if log.continuous_action is not None:
        raise InputError("The actions are continuous.", "Add --search neural.")
    baseline, baseline_name = baseline_for(log, method.baseline, explicit=method.certifies)
    log, candidate = log.with_actions(baseline.keys), None
    if method.candidate is not None:
        policy = policy_for(log, method.candidate)
        candidate = Candidate(name_of(method.candidate, "your candidate"), policy)
        log = log.with_actions(policy.keys)
    outcomes = goal.outcomes(log, baseline, question)

    if method.certifies:
        findings, assumptions = markov_findings(log, outcomes, method, candidate, markov)
    else:
        findings, assumptions = held_out(log, outcomes, method, candidate, sharded)

    given = (
        {"baseline": baseline} if baseline is not log.logger and not method.fits_baseline else {}
    )
    if candidate and not method.certifies:
        given["candidate"] = candidate.policy
    assumptions += wording.of_given_policies(log, given)
    return decide(
        log,
        outcomes[0].aim,
        findings,
        guarantee="approximate" if method.approximate else "finite-sample",
        assumptions=[*assumptions, *wording.of_the_run(log, method.baseline)],
        baseline_name=baseline_name,
        record=_record(log, settings[:-1], baseline),
        episodes=sharded.shards.episodes if sharded else None,
    )


def _record(log: Log, settings: Sequence[Any], baseline: Policy | None) -> dict[str, Any]:
    return {
        **record_of(log),
        "seed": settings[0].seed,
        "baseline_checksum": baseline and fingerprint(baseline),
        "settings": recorded(*settings),
    }


def _unless_the_logger_learned(verdict: Verdict, log: Log, method: Method) -> Verdict:
    """Beating the past of a logger that learns says nothing about what it does now."""
    fixed = method.baseline is not None and DEFER not in verdict.baseline.keys
    in_order = fixed and log.time is not None
    exempt = method.certifies or method.averages_logger or in_order
    if verdict.adopted and not exempt and propensities_drift(log):
        raise InputError(
            "The propensities change along the log, so the logger may have been learning, and a "
            "policy that beats its past may be worse than it is now.",
            "Give --time and a fixed --baseline; or say --baseline logged to compare with the "
            "logger's past average.",
            file=log.source.name,
        )
    return verdict
