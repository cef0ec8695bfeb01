"""The main job: from a log to adopt or keep."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Literal, Unpack
from warnings import warn

from armor import bounds
from armor.api.decide import decide
from armor.api.held_out import held_out
from armor.api.markov import markov_findings
from armor.api.method import Method
from armor.api.neural import NeuralSearch, obstacle
from armor.errors import InputError
from armor.estimators.weights import check_testable
from armor.inference import wording
from armor.inference.baseline import baseline_for
from armor.inference.certificate import Markov
from armor.inference.confounding import stressed
from armor.inference.finding import Candidate
from armor.inference.goal import Goal
from armor.logs.design import moving_target, settle
from armor.logs.gaps import without_gaps
from armor.logs.keywords import LogLike, PolicyLike, ScanKeywords, as_scan
from armor.logs.large import open_in_shards
from armor.logs.log import Log
from armor.logs.money import check_value_range
from armor.logs.options import Reading, Scan, Sharding
from armor.logs.policy import as_policy, policy_name
from armor.logs.population import thinned_for_a_test
from armor.logs.question import Question
from armor.logs.read import record_of
from armor.logs.shards import Sharded
from armor.options import passed, recorded, split_options
from armor.policies.base import Policy
from armor.policies.file import can_save, fingerprint
from armor.report.verdict import Verdict
from armor.search.neural import Neural
from armor.search.task import Task


def improve(
    log: LogLike,
    *,
    baseline: PolicyLike = None,
    candidate: PolicyLike = None,
    delta: float = 0.05,
    return_range: tuple[float, float] | None = None,
    reward_range: tuple[float, float] | None = None,
    horizon: int | None = None,
    gamma: float = 1.0,
    seed: int = 0,
    price: str | Mapping[Any, float] | None = None,
    max_price: float | None = None,
    cap: float | None = None,
    budget: Sequence[tuple[str, float]] = (),
    by: str | None = None,
    protect: Sequence[tuple[str, float]] = (),
    markov: bool = False,
    approximate: bool = False,
    confounding: float | None = None,
    value_range: tuple[float, float] | None = None,
    learner: Any = None,
    margin: float | None = None,
    tolerated_loss: float | None = None,
    min_value: float | None = None,
    max_cost: float | None = None,
    guardrail: Sequence[tuple[str, Literal["lower", "higher"], float, float, float]] = (),
    search: str | Callable[[Task], Any] | None = None,
    test: str | bounds.Method | None = None,
    explore: float = 0.0,
    train_share: float | None = None,
    pessimism: float = 1.0,
    preset: str = "small",
    training_steps: int | None = None,
    checkpoints: str | PathLike[str] | None = None,
    absolute: bool = False,
    executor: Any = None,
    **reading: Unpack[ScanKeywords],
) -> Verdict:
    """Look for a better policy, and adopt it only if the log shows that it is better.

    The chance of adopting a policy that is not better is at most `delta`. Each keyword is an option
    of `armor improve`, whose help describes it; those of `read_log` serve here too. `baseline` and
    `candidate` may also be a `Policy`, a data frame, a function or a fitted model. `executor`,
    which may be a Dask client, runs the shards of a large log.

    >>> import armor
    >>> log = armor.domains.named_domain("marketing").simulate(5000)
    >>> armor.improve(log, return_range=(0, 1)).adopted
    True
    """
    options = passed(locals(), "log", "executor")
    *settings, _, _ = split_options(
        options, Question, Method, Goal, Markov, Neural, Reading, Sharding
    )
    return _improve(as_scan(log, reading), settings, executor)


def _improve(source: Scan, settings: Sequence[Any], executor: Any) -> Verdict:
    question, method, goal, *_ = settings
    weighs = not (method.markov or method.approximate or method.test or method.search == "neural")
    with open_in_shards(
        source,
        question,
        executor,
        shardable=method.can_shard,
        policies=[method.baseline, method.candidate],
        columns=goal.columns,
        weighs=weighs,
    ) as (log, sharded):
        log = settle(log, question, markov=method.markov, averaged=method.averages_logger)
        log = log if weighs else thinned_for_a_test(log)
        verdict = _verdict(without_gaps(log) if method.markov else log, sharded, settings)
    if verdict.adopted and not method.certifies and (error := moving_target(log, verdict.baseline)):
        raise error
    return verdict


def _verdict(log: Log, sharded: Sharded | None, settings: Sequence[Any]) -> Verdict:
    question, method, goal, markov, neural = settings
    method.check(log)
    search = NeuralSearch(neural) if method.search == "neural" else None
    _check_options(log, method, neural)
    _check_conditions(question, method, goal, markov)
    if search and _clones(method):
        baseline, baseline_name, notes = search.clone(log, method, question)
    else:
        baseline, baseline_name = baseline_for(log, method.baseline, explicit=method.certifies)
        notes = []
    log, candidate = log.with_actions(baseline.keys), None
    if method.candidate is not None:
        policy = as_policy(log, method.candidate)
        candidate = Candidate(policy_name(method.candidate, "your candidate"), policy)
        log = log.with_actions(policy.keys)
    _warn_of_code(candidate, None if search else Candidate(baseline_name, baseline))
    claims = goal.claims(log, baseline, question)
    searching = replace(method, search=search) if search else method
    if untested := search and obstacle(log, baseline, method, question):
        findings, assumptions = [search.untested(log, claims[0], untested)], list[str]()
    elif method.markov:
        findings, assumptions = markov_findings(log, claims, searching, candidate, markov, sharded)
    else:
        check_testable(log, baseline, baseline_name)
        findings, assumptions = held_out(log, claims, searching, candidate, sharded)
    given = (
        {"baseline": baseline} if baseline is not log.logger and not method.fits_baseline else {}
    )
    if candidate:
        given["candidate"] = candidate.policy
    assumptions += [*notes, *wording.of_given_policies(log, given)]
    verdict = decide(
        log,
        claims[0],
        findings,
        guarantee="approximate" if method.approximate else "finite-sample",
        assumptions=[*assumptions, *wording.of_the_run(log, method.baseline)],
        baseline_name=baseline_name,
        record=_record(log, settings if search else settings[:-1], baseline),
        episodes=sharded.shards.episodes if sharded else None,
        fitted_baseline=method.fits_baseline,
    )
    if method.assumes_no_confounder(log):
        verdict = stressed(verdict, log, claims, method.confounding)
    return search.described(verdict, log, question.seed, tested=not untested) if search else verdict


def _clones(method: Method) -> bool:
    named = isinstance(method.baseline, str) and method.baseline.partition(":")[0] == "clone"
    return named or isinstance(method.baseline, Log)


def _check_options(log: Log, method: Method, neural: Neural) -> None:
    if method.search != "neural" and (neural != Neural() or _clones(method)):
        raise InputError("An option of the neural search is set.", "Add --search neural.")
    if not log.actions and (method.markov or method.approximate or method.explore):
        problem = "Continuous actions have only the default test, and explore by their noise."
        raise InputError(problem, "Leave out --markov, --approximate and --explore.")


def _check_conditions(question: Question, method: Method, goal: Goal, markov: Markov) -> None:
    if goal.are_set and (method.markov or method.search == "neural"):
        other = "--markov" if method.markov else "--search neural"
        problem = f"--budget, --by and --protect cannot be bounded under {other}."
        raise InputError(problem, f"Leave out {other}, or count the spend with a --guardrail.")
    check_value_range(question, markov.value_range)


def _warn_of_code(*given: Candidate | None) -> None:
    """Before the work, since the new policy holds its candidate and its baseline."""
    if names := [each.name for each in given if each and not can_save(each.policy)]:
        warn(
            f"A file cannot hold {' or '.join(names)}, so verdict.policy will run in this process "
            "but cannot be saved or exported. To save it, put the model's answers in the log, and "
            "give column:NAME or columns:PREFIX.",
            stacklevel=4,
        )


def _record(log: Log, settings: Sequence[Any], baseline: Policy | None) -> dict[str, Any]:
    return {
        **record_of(log),
        "seed": settings[0].seed,
        "baseline_checksum": fingerprint(baseline) if baseline and can_save(baseline) else None,
        "settings": recorded(*settings),
    }
