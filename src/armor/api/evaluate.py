"""Estimate and bound the value of one policy or several."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from armor import bounds
from armor.api.replayed import evaluate_by_replay
from armor.errors import InputError
from armor.estimators.prepared import PreparedLog, target_policy
from armor.estimators.settings import Methods
from armor.estimators.target import Target
from armor.evaluation import remarks
from armor.evaluation.conditions import weighted_figures, with_conditions
from armor.evaluation.confounded import widened
from armor.evaluation.evaluator import Evaluator, Figures, as_costs, figures_of, negated, value_of
from armor.evaluation.finite_bounds import Planned
from armor.evaluation.intervals import bounder_for
from armor.evaluation.selection import fair_choice
from armor.evaluation.shards import sharded_figures
from armor.inference.accounts import money_of
from armor.inference.certificate import Markov
from armor.inference.claim import Claim
from armor.inference.confounding import allowing_for
from armor.inference.goal import Conditions
from armor.logs.design import settle
from armor.logs.gaps import unfinished, unknown_rewards, without_gaps
from armor.logs.keywords import LogLike, PolicyLike, ScanKeywords, as_scan
from armor.logs.large import open_in_shards
from armor.logs.log import Log
from armor.logs.money import check_value_range
from armor.logs.options import Reading, Scan, Sharding
from armor.logs.policy import as_policy, policy_name
from armor.logs.population import representative, thinned_for_a_test
from armor.logs.provenance import check_unseen
from armor.logs.question import Question
from armor.logs.read import record_of
from armor.logs.shards import Sharded
from armor.logs.split import Units, pilot_units
from armor.options import name_of, passed, recorded, split_options
from armor.report.evaluation import Evaluation
from armor.tables.labels import name_list


def evaluate(
    log: LogLike,
    policy: PolicyLike,
    *,
    baseline: PolicyLike = None,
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
    estimator: str | Sequence[str] = (),
    bound: str | bounds.Method | None = None,
    bound_on: str | None = None,
    model: Any = "auto",
    q: Any = None,
    propensity_model: Any = None,
    risk: float | None = None,
    gap: float | None = None,
    max_ratio: float | None = None,
    support_share: float | None = None,
    option_start: str | None = None,
    reset: str | None = None,
    bandwidth: float | None = None,
    action_range: tuple[float, float] | None = None,
    ahead: float = 0.1,
    executor: Any = None,
    **reading: Unpack[ScanKeywords],
) -> Evaluation:
    """One recommended estimate and one valid interval for each policy, with diagnostics.

    `policy` is one policy, a list of them, or a dict of them by name. Each keyword is an option of
    `armor evaluate`, whose help describes it; those of `read_log` serve here too. Without a
    declared range there are no bounds. `executor` runs the shards of a large log.

    >>> import armor
    >>> log = armor.domains.named_domain("marketing").simulate(5000)
    >>> found = armor.evaluate(log, "uniform", return_range=(0, 1)).policies[0]
    >>> found.lower_bound < found.estimate < found.upper_bound
    True
    """
    options = passed(locals(), "log", "policy", "baseline", "executor")
    *settings, _, _ = split_options(
        options, Question, Methods, Conditions, Markov, Reading, Sharding
    )
    return _evaluate(as_scan(log, reading), policy, baseline, settings, executor)


def _evaluate(
    source: Scan, policy: Any, baseline: Any, settings: list[Any], executor: Any
) -> Evaluation:
    question, methods, conditions, markov = settings
    specs = [*_named(source, policy).items(), _name_and(baseline, "baseline")]
    plain = recorded(replace(methods, markov=False)) == recorded(Methods())
    _check_markov(question, methods, conditions, markov, plain=plain)
    with open_in_shards(
        source,
        question,
        executor,
        shardable=plain,
        policies=[spec for _, spec in specs],
        columns=conditions.groupings,
        weighs=not methods.markov,
    ) as (log, sharded):
        # Without times, a logger that changed is taken for several whose logs were pooled.
        averaged = log.time is None or (isinstance(baseline, str) and baseline == "logged")
        by_options = bool(methods.option_start)
        log = settle(log, question, markov=methods.markov, averaged=averaged, options=by_options)
        log = log if plain and not methods.markov else thinned_for_a_test(log)
        if methods.markov:
            if log.adjust:
                problem = (
                    "--markov needs states that hold all that matters, and --adjust hides some."
                )
                raise InputError(problem, "Move those columns to --state.")
            log = without_gaps(log)
            *own, rival = ((name, as_policy(log, spec)) for name, spec in specs)
            found = evaluate_by_replay(log, sharded, dict(own), rival, question, markov.value_range)
        else:
            found = _evaluation(log, sharded, specs, question, methods, conditions)
    named = {
        "policy": [name_of(spec, name) for name, spec in specs[:-1]],
        "baseline": name_of(specs[-1][1], "baseline"),
    }
    return replace(found, record={**record_of(log), "settings": named | recorded(*settings)})


def _check_markov(
    question: Question, methods: Methods, conditions: Conditions, markov: Markov, *, plain: bool
) -> None:
    if not methods.markov and markov != Markov():
        raise InputError("An option of --markov is set.", "Add --markov.")
    if methods.markov and not plain:
        raise InputError("--markov has its own estimator and bound.", "Leave out other methods.")
    if methods.markov and conditions.are_set:
        problem = "--budget, --by and --protect cannot be bounded under --markov."
        raise InputError(problem, "Leave out --markov.")
    check_value_range(question, markov.value_range)


def _evaluation(
    log: Log,
    sharded: Sharded | None,
    specs: list[tuple[str, Any]],
    question: Question,
    methods: Methods,
    conditions: Conditions,
) -> Evaluation:
    policies = [target_policy(log, spec, methods) for _, spec in specs]
    for each in policies[:-1]:
        check_unseen(log, each)
    prepared = PreparedLog.of(representative(log), question, methods, policies)
    *targets, reference = (
        Target(prepared, name, prepared.log.logger if own is log.logger else own)
        for (name, _), own in zip(specs, policies, strict=True)
    )
    if len(targets) > 1 and (methods.q is not None or methods.support_share):
        raise InputError("--q and --support-share describe one policy.", "Evaluate each alone.")
    if len(targets) == 1 and methods.gap:
        raise InputError("--gap chooses among several policies.", "Add another --policy.")

    log = log.with_actions(prepared.log.actions)
    columns = [*conditions.groupings, *(name for each in policies for name in each.columns)]
    planned = partial(_planned, log, prepared, sharded, [*targets, reference], columns)
    bounder = widened(bounder_for(prepared, planned), prepared, methods.confounding)
    sharded = sharded and replace(sharded, head=prepared.log)
    figures, baseline_value = _estimates(log, sharded, targets, reference)
    gaps = (unknown := unknown_rewards(log)) is not None and bool(unknown.any())
    incomplete, share = gaps or unfinished(log, question) is not None, question.delta / len(targets)
    evaluator = Evaluator(reference, baseline_value, bounder, share, incomplete)
    values = [evaluator.evaluate(target, figures(target)) for target in targets]
    claim = Claim(question=question, baseline=reference.policy)
    money = money_of([each.policy for each in targets], claim, sharded.shards if sharded else log)
    values = [replace(value, **own) for value, own in zip(values, money, strict=True)]
    if conditions.are_set:
        values = [
            with_conditions(value, target, reference, bounder, conditions, share)
            for value, target in zip(values, targets, strict=True)
        ]

    assumptions = remarks.assumptions(prepared, bounder, reference.name)
    if methods.confounding:
        assumptions = allowing_for(methods.confounding, assumptions, log)
    guarantee = bounder.guarantee if bounder else None
    if guarantee and any(map(remarks.is_smoothed_from_data, [*targets, reference])):
        guarantee = "approximate"
    return Evaluation(
        policies=tuple(map(as_costs, values) if log.is_cost else values),
        delta=question.delta,
        guarantee=guarantee,
        bound=bounder.name if bounder else None,
        baseline_name=reference.name,
        baseline_value=negated(baseline_value) if log.is_cost else baseline_value,
        selection=evaluator.select(targets, values) if len(targets) > 1 else None,
        fair_selection=fair_choice(targets, methods.gap, question.delta) if methods.gap else None,
        outcome=log.reward_column,
        is_cost=log.is_cost,
        episodes=values[0].diagnostics.episodes,
        steps=(sharded or log).steps,
        assumptions=assumptions,
        notes=remarks.log_notes(prepared, bounder, gaps),
        calibration=prepared.estimated.calibration if prepared.estimated else None,
    )


def _estimates(
    log: Log, sharded: Sharded | None, targets: list[Target], reference: Target
) -> tuple[Callable[[Target], Figures], float | None]:
    """Each policy's figures, and the baseline's value."""
    if log.weight is not None:
        reference.prepared.question.check(log)
        figures = weighted_figures(sharded.shards if sharded else log, [*targets, reference])
    elif sharded:
        figures = sharded_figures(sharded, targets, reference)
    else:
        return figures_of, value_of(reference)
    return figures, value_of(reference, figures(reference))


def _planned(
    log: Log,
    prepared: PreparedLog,
    sharded: Sharded | None,
    targets: list[Target],
    columns: list[str],
) -> Planned | None:
    """None if there is no unit to spare for a pilot, or a policy had to be smoothed or cut."""
    smoothed = any(target.bandwidths is not None for target in targets)
    if smoothed or prepared.methods.action_range or len(prepared.units) < 2:
        return None
    units = replace(sharded, head=log) if sharded else Units.of(log, prepared.question.seed)
    return Planned(log, prepared, units.split(0, pilot_units(log), columns))


def _named(scan: Scan, policy: Any) -> dict[str, Any]:
    """A dict with an action column is one policy's table; any other names several policies."""
    own = getattr(scan.source, "action_columns", name_list(scan.reading.action))
    action_names = {name.casefold() for name in ("action", *own)}
    if isinstance(policy, Mapping) and not action_names & {str(key).casefold() for key in policy}:
        pairs = [(str(name), spec) for name, spec in policy.items()]
    else:
        several = policy if isinstance(policy, list | tuple) else [policy]
        pairs = [_name_and(spec, "policy") for spec in several]
    if not pairs:
        raise InputError("There is no policy to evaluate.", "Give one with --policy.")
    uses = Counter(name for name, _ in pairs)
    return {
        name if uses[name] == 1 else f"{name} {place}": spec
        for place, (name, spec) in enumerate(pairs, start=1)
    }


def _name_and(spec: Any, otherwise: str) -> tuple[str, Any]:
    spec = "logged" if spec is None else spec
    if not isinstance(spec, str | PathLike):
        return policy_name(spec, otherwise), spec
    return Path(spec).stem if Path(spec).is_file() else str(spec), spec
