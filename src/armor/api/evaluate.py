"""Estimate and bound the value of one policy or several."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from armor.errors import InputError
from armor.estimators.prepared import PreparedLog, target_policy
from armor.estimators.settings import Methods
from armor.estimators.target import Target
from armor.evaluation import remarks
from armor.evaluation.evaluator import Evaluator, as_costs, figures_of, negated, value_of
from armor.evaluation.finite_bounds import Planned
from armor.evaluation.intervals import bounder_for
from armor.evaluation.result import Evaluation
from armor.evaluation.selection import fair_choice
from armor.evaluation.shards import sharded_figures
from armor.logs.design import settle
from armor.logs.gaps import unfinished, unknown_rewards
from armor.logs.large import open_in_shards
from armor.logs.log import Log
from armor.logs.options import Scan
from armor.logs.provenance import check_unseen
from armor.logs.question import Question
from armor.logs.read import record_of
from armor.logs.shards import Sharded
from armor.logs.split import Units, pilot_units
from armor.options import name_of, recorded, split_options
from armor.tables.labels import name_list


def evaluate(
    log: Any, policy: Any, *, baseline: Any = None, executor: Any = None, **options: Any
) -> Evaluation:
    """One recommended estimate and one valid interval for each policy, with diagnostics.

    `policy` is one policy, a list of them, or a dict of them by name. Each, and `baseline`, is
    a `Policy`, a path, a table, or a text such as "uniform". The other keywords are the fields of
    `Question` and `Methods`. Without a declared range there are estimates and no bounds.
    `executor`, which may be a Dask client, runs the shards of a large log.
    """
    question, methods = split_options(options, Question, Methods)
    specs = [*_named(log, policy).items(), _name_and(baseline, "baseline")]
    plain, policies = recorded(methods) == recorded(Methods()), [spec for _, spec in specs]
    with open_in_shards(log, question, executor, shardable=plain, policies=policies) as (
        log,
        sharded,
    ):
        # Without times, a logger that changed is taken for several whose logs were pooled.
        averaged = log.time is None or (isinstance(baseline, str) and baseline == "logged")
        log = settle(log, question, averaged=averaged, options=bool(methods.option_start))
        return _evaluation(log, sharded, specs, question, methods)


def _evaluation(
    log: Log,
    sharded: Sharded | None,
    specs: list[tuple[str, Any]],
    question: Question,
    methods: Methods,
) -> Evaluation:
    policies = [target_policy(log, spec, methods) for _, spec in specs]
    for each in policies[:-1]:
        check_unseen(log, each)
    prepared = PreparedLog.of(log, question, methods, policies)
    *targets, reference = (
        Target(prepared, name, prepared.log.logger if own is log.logger else own)
        for (name, _), own in zip(specs, policies, strict=True)
    )
    if len(targets) > 1 and (methods.q is not None or methods.support_share):
        raise InputError("--q and --support-share describe one policy.", "Evaluate each alone.")
    if len(targets) == 1 and methods.gap:
        raise InputError("--gap chooses among several policies.", "Add another --policy.")

    log = log.with_actions(prepared.log.actions)
    bounder = bounder_for(prepared, lambda: _planned(log, prepared, sharded, [*targets, reference]))
    if sharded:
        sharded = replace(sharded, head=prepared.log)
        figures = sharded_figures(sharded, targets, reference)
        baseline_value = value_of(reference, figures(reference))
    else:
        figures, baseline_value = figures_of, value_of(reference)
    gaps = (unknown := unknown_rewards(log)) is not None and bool(unknown.any())
    incomplete, share = gaps or unfinished(log, question) is not None, question.delta / len(targets)
    evaluator = Evaluator(reference, baseline_value, bounder, share, incomplete)
    values = [evaluator.evaluate(target, figures(target)) for target in targets]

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
        assumptions=remarks.assumptions(prepared, bounder, reference.name),
        notes=remarks.log_notes(prepared, bounder, gaps),
        calibration=prepared.estimated.calibration if prepared.estimated else None,
        record={
            **record_of(log),
            "settings": {
                "policy": [name_of(spec, name) for name, spec in specs[:-1]],
                "baseline": name_of(specs[-1][1], "baseline"),
                **recorded(question, methods),
            },
        },
    )


def _planned(
    log: Log, prepared: PreparedLog, sharded: Sharded | None, targets: list[Target]
) -> Planned | None:
    """None if there is no unit to spare for a pilot, or a policy had to be smoothed or cut."""
    smoothed = any(target.bandwidths is not None for target in targets)
    if smoothed or prepared.methods.action_range or len(prepared.units) < 2:
        return None
    units = replace(sharded, head=log) if sharded else Units.of(log, prepared.question.seed)
    columns = [name for target in targets for name in target.policy.columns]
    return Planned(log, prepared, units.split(0, pilot_units(log), columns))


def _named(log: Any, policy: Any) -> dict[str, Any]:
    """A dict with an action column is one policy's table; any other names several policies."""
    own = name_list(log.reading.action) if isinstance(log, Scan) else ()
    action_names = {name.casefold() for name in ("action", *getattr(log, "action_columns", own))}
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
        return otherwise, spec
    return Path(spec).stem if Path(spec).is_file() else str(spec), spec
