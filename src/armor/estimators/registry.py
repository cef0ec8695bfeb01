"""Every estimator, by name. Values are in units of reward, so a cost is negative here."""

from collections.abc import Callable, Sequence

import numpy as np

from armor import progress
from armor.errors import InputError, suggest
from armor.estimators import importance, long_horizon, marginal
from armor.estimators.magic import magic
from armor.estimators.prepared import marks
from armor.estimators.support import support_share
from armor.estimators.target import Target
from armor.estimators.trace import Trace, UndefinedError
from armor.kernel.arrays import Floats
from armor.models.neural import fitted_values
from armor.policies.base import Policy
from armor.tables.labels import name_list


def _whole(target: Target) -> Trace:
    if not target.trace.weights.final_shares.any():
        raise UndefinedError(importance.NO_WEIGHT)
    return target.trace


def _begun(target: Target) -> Trace:
    if not target.trace.weights.ratio[target.log.offsets[:-1]].any():
        raise UndefinedError("Every episode begins with an action that the policy never takes.")
    return target.trace


def _approximate_model(target: Target) -> float:
    with target.prepared.fitting(table=True) as fit:
        model = fit.table
    whole_log = np.ones((model.starts.shape[1], 1))
    return model.estimates(model.policy_table(target.acting), whole_log, target.trace.gamma)[0]


def _options(target: Target) -> Floats:
    methods = target.prepared.methods
    if methods.reset:
        return long_horizon.restarted(target.trace, marks(target.log, methods.reset))
    if methods.option_start:
        return importance.per_decision(target.trace)
    raise UndefinedError("Say where options start with --option-start, or states --reset.")


def _marginal(target: Target) -> float:
    with target.prepared.fitting(table=True):
        state, everything = target.log.state.groups()[0], np.ones(target.log.episodes, dtype=bool)
    ratios = marginal.marginal_ratios(_begun(target), state, everything)
    return float(marginal.marginal_scores(target.trace, ratios).mean())


def _double_rl(target: Target) -> Floats:
    with target.prepared.fitting(table=True) as fit:
        ratios = marginal.cross_fitted_ratios(target.trace, target.log.state.groups()[0], fit.fold)
    return marginal.marginal_scores(target.modelled, ratios)


def _neural_fqe(target: Target) -> float:
    if not isinstance(target.policy, Policy):
        raise UndefinedError("It needs a saved policy or a table.")
    question = target.prepared.question
    return fitted_values(target.log, target.policy, gamma=question.gamma, seed=question.seed)[0]


# These estimators are means of one score for each episode.
SCORES: dict[str, Callable[[Target], Floats]] = {
    "is": lambda target: importance.ordinary(_whole(target)),
    "pdis": lambda target: importance.per_decision(_begun(target)),
    "dr": lambda target: importance.per_decision(target.modelled),
    "options": _options,
    "drl": _double_rl,
}
ESTIMATORS: dict[str, Callable[[Target], float | Floats]] = {
    **SCORES,
    "wis": lambda target: importance.weighted(target.trace),
    "cwpdis": lambda target: importance.weighted_per_decision(_begun(target)),
    "am": _approximate_model,
    "fqe": lambda target: target.regressed.start,
    "dm": lambda target: target.modelled.start,
    "wdr": lambda target: importance.weighted_per_decision(target.modelled),
    "magic": lambda target: magic(target.grouped, target.prepared.question.seed),
    "us": lambda target: importance.unequal_support(target.trace, support_share(target)),
    "phwis": lambda target: importance.per_horizon(target.trace),
    "incris": lambda target: long_horizon.incris(target.trace),
    "mis": _marginal,
    "neural-fqe": _neural_fqe,
}


def chosen(target: Target) -> list[str]:
    """The estimators that are quick on any log, then those asked for."""
    methods = target.prepared.methods
    names = ["is", "pdis", "wis", "cwpdis"]
    if target.log.continuous_action is None:
        names += [target.model_name, "dr", "wdr", "magic"]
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


def estimates(target: Target, names: Sequence[str]) -> tuple[dict[str, float], dict[str, str]]:
    """The estimates that exist, and why each of the others does not."""
    values, reasons = {}, {}
    for name in progress.track(names, f"Estimating {target.name}"):
        try:
            values[name] = float(np.mean(ESTIMATORS[name](target)))
        except UndefinedError as error:
            reasons[name] = str(error)
    return values, reasons
