"""The main job: from a log to adopt or keep."""

from collections.abc import Sequence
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
from armor.inference.finding import Candidate
from armor.inference.goal import Goal
from armor.inference.verdict import Verdict
from armor.logs.design import moving_target, settle
from armor.logs.gaps import without_gaps
from armor.logs.large import open_in_shards
from armor.logs.log import Log
from armor.logs.policy import as_policy, policy_name
from armor.logs.question import Question
from armor.logs.read import record_of
from armor.logs.shards import Sharded
from armor.options import recorded, split_options
from armor.policies.base import Policy
from armor.policies.file import can_save, fingerprint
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
        log = settle(log, question, markov=method.markov, averaged=method.averages_logger)
        verdict = _verdict(without_gaps(log) if method.markov else log, sharded, settings)
    if verdict.adopted and not method.certifies and (error := moving_target(log, verdict.baseline)):
        raise error
    return verdict


def _verdict(log: Log, sharded: Sharded | None, settings: Sequence[Any]) -> Verdict:
    question, method, goal, markov, neural = settings
    if method.search == "neural":
        record = partial(_record, log, settings)
        return improve_neurally(log, question, method, goal, markov, neural, record)
    if neural != Neural():
        raise InputError("An option of the neural search is set.", "Add --search neural.")
    baseline, baseline_name = baseline_for(log, method.baseline, explicit=method.certifies)
    log, candidate = log.with_actions(baseline.keys), None
    if method.candidate is not None:
        policy = as_policy(log, method.candidate)
        candidate = Candidate(policy_name(method.candidate, "your candidate"), policy)
        log = log.with_actions(policy.keys)
    claims = goal.claims(log, baseline, question)
    if method.certifies:
        findings, assumptions = markov_findings(log, claims, method, candidate, markov)
    else:
        findings, assumptions = held_out(log, claims, method, candidate, sharded)
    given = (
        {"baseline": baseline} if baseline is not log.logger and not method.fits_baseline else {}
    )
    if candidate and not method.certifies:
        given["candidate"] = candidate.policy
    assumptions += wording.of_given_policies(log, given)
    return decide(
        log,
        claims[0],
        findings,
        guarantee="approximate" if method.approximate else "finite-sample",
        assumptions=[*assumptions, *wording.of_the_run(log, method.baseline)],
        baseline_name=baseline_name,
        record=_record(log, settings[:-1], baseline),
        episodes=sharded.shards.episodes if sharded else None,
        fitted_baseline=method.fits_baseline,
    )


def _record(log: Log, settings: Sequence[Any], baseline: Policy | None) -> dict[str, Any]:
    return {
        **record_of(log),
        "seed": settings[0].seed,
        "baseline_checksum": fingerprint(baseline) if baseline and can_save(baseline) else None,
        "settings": recorded(*settings),
    }
