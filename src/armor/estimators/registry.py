"""Every estimator, by name. Values are in units of reward, so a cost is negative here."""

from collections.abc import Callable, Sequence

import numpy as np

from armor import progress
from armor.arrays import Floats
from armor.errors import InputError, suggest
from armor.estimators import importance, long_horizon, marginal
from armor.estimators.case import Case
from armor.estimators.magic import magic
from armor.estimators.study import marks
from armor.estimators.support import support_share
from armor.estimators.trace import Trace, UndefinedError
from armor.models.neural import fitted_values
from armor.policies.base import Policy
from armor.tables.labels import name_list


def _whole(case: Case) -> Trace:
    if not case.trace.weights.final_shares.any():
        raise UndefinedError(importance.NO_WEIGHT)
    return case.trace


def _begun(case: Case) -> Trace:
    if not case.trace.weights.ratio[case.log.offsets[:-1]].any():
        raise UndefinedError("Every episode begins with an action that the policy never takes.")
    return case.trace


def _approximate_model(case: Case) -> float:
    with case.study.fitting(table=True) as fit:
        model = fit.table
    whole_log = np.ones((model.starts.shape[1], 1))
    return model.estimates(model.policy_table(case.acting), whole_log, case.trace.gamma)[0]


def _options(case: Case) -> Floats:
    methods = case.study.methods
    if methods.reset:
        return long_horizon.restarted(case.trace, marks(case.log, methods.reset))
    if methods.option_start:
        return importance.per_decision(case.trace)
    raise UndefinedError("Say where options start with --option-start, or states --reset.")


def _marginal(case: Case) -> float:
    with case.study.fitting(table=True):
        state, everything = case.log.state.groups()[0], np.ones(case.log.episodes, dtype=bool)
    ratios = marginal.marginal_ratios(_begun(case), state, everything)
    return float(marginal.marginal_scores(case.trace, ratios).mean())


def _double_rl(case: Case) -> Floats:
    with case.study.fitting(table=True) as fit:
        ratios = marginal.cross_fitted_ratios(case.trace, case.log.state.groups()[0], fit.fold)
    return marginal.marginal_scores(case.modelled, ratios)


def _neural_fqe(case: Case) -> float:
    if not isinstance(case.policy, Policy):
        raise UndefinedError("It needs a saved policy or a table.")
    question = case.study.question
    return fitted_values(case.log, case.policy, gamma=question.gamma, seed=question.seed)[0]


# These estimators are means of one score for each episode.
SCORES: dict[str, Callable[[Case], Floats]] = {
    "is": lambda case: importance.ordinary(_whole(case)),
    "pdis": lambda case: importance.per_decision(_begun(case)),
    "dr": lambda case: importance.per_decision(case.modelled),
    "options": _options,
    "drl": _double_rl,
}
ESTIMATORS: dict[str, Callable[[Case], float | Floats]] = {
    **SCORES,
    "wis": lambda case: importance.weighted(case.trace),
    "cwpdis": lambda case: importance.weighted_per_decision(_begun(case)),
    "am": _approximate_model,
    "fqe": lambda case: case.regressed.start,
    "dm": lambda case: case.modelled.start,
    "wdr": lambda case: importance.weighted_per_decision(case.modelled),
    "magic": lambda case: magic(case.grouped, case.study.question.seed),
    "us": lambda case: importance.unequal_support(case.trace, support_share(case)),
    "phwis": lambda case: importance.per_horizon(case.trace),
    "incris": lambda case: long_horizon.incris(case.trace),
    "mis": _marginal,
    "neural-fqe": _neural_fqe,
}


def chosen(case: Case) -> list[str]:
    """The estimators that are quick on any log, then those asked for."""
    methods = case.study.methods
    names = ["is", "pdis", "wis", "cwpdis"]
    if case.log.continuous_action is None:
        names += [case.model_name, "dr", "wdr", "magic"]
    if methods.option_start or methods.reset:
        names.append("options")
    if methods.support_share:
        names.append("us")
    for name in name_list(",".join(name_list(methods.estimator)).casefold()):
        if name != "all" and name not in ESTIMATORS:
            raise InputError(f"There is no estimator named {name!r}.", suggest(name, ESTIMATORS))
        plain = [each for each in ESTIMATORS if each != "neural-fqe"]  # which needs an extra
        names += plain if name == "all" else [name]
    return list(dict.fromkeys(names))


def estimates(case: Case, names: Sequence[str]) -> tuple[dict[str, float], dict[str, str]]:
    """The estimates that exist, and why each of the others does not."""
    values, reasons = {}, {}
    for name in progress.track(names, f"Estimating {case.name}"):
        try:
            values[name] = float(np.mean(ESTIMATORS[name](case)))
        except UndefinedError as error:
            reasons[name] = str(error)
    return values, reasons
