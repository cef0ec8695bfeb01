"""An evaluation's diagnostics and assumptions, in plain words."""

import numpy as np

from armor.errors import InputError
from armor.estimators.drift import NextPeriod
from armor.estimators.prepared import PreparedLog
from armor.estimators.support import Diagnostics
from armor.estimators.target import Target
from armor.estimators.weights import logged_propensity
from armor.evaluation.approximate_bounds import FEW_EPISODES
from armor.evaluation.intervals import Bounder
from armor.inference import wording

_OFTEN = 0.05  # unsupported actions in an episode, on average
_PLAINLY_OFF = 4  # standard errors


def leaves_support(target: Target, found: Diagnostics) -> bool:
    """Whether so much of the policy is unseen that no estimate speaks for it."""
    return (found.unsupported or 0) * target.log.steps / target.log.episodes >= _OFTEN


def is_smoothed_from_data(target: Target) -> bool:
    return target.bandwidths is not None and target.prepared.methods.bandwidth is None


def policy_notes(
    target: Target, found: Diagnostics, forecast: NextPeriod | None
) -> tuple[str, ...]:
    notes = []
    if forecast and forecast.drifts:
        notes.append(
            "The log is plainly not stationary: this policy's value changes over time. The "
            "figures describe its mean over the log. For what comes next, use the forecast."
        )
    notes += _weight_notes(target, found)
    if found.unsupported and found.unsupported > 1e-9:
        notes.append(
            f"{'' if found.support_known else 'At least '}{_percent(found.unsupported)} of the "
            "policy's probability is on actions that the logger never takes in that state. "
            "Estimates leave those out or guess them. A finite-sample interval allows for any "
            "outcome there, so more data will not close it."
        )
        notes += wording.of_unlogged(target.log, "policy", target.discrete)
    elif found.support_known:
        notes.append("In every logged state, the logger could take each of the policy's actions.")
    else:
        notes.append(
            "The log does not show whether the logger could take each of the policy's actions. "
            "Estimates assume so; finite-sample bounds do not."
        )
    if target.bandwidths is not None:
        widths = ", ".join(f"{width:.3g}" for width in target.bandwidths)
        cure = " Declare --bandwidth for a guarantee." if is_smoothed_from_data(target) else ""
        notes.append(
            f"Every figure is for this policy plus normal noise with a spread of {widths}, not for "
            f"the policy itself.{cure}"
        )
    return tuple(notes)


def _weight_notes(target: Target, found: Diagnostics) -> list[str]:
    weights, episodes = target.trace.weights, found.episodes
    if found.effective_episodes == 0:
        step = int(np.isfinite(weights.log_totals).sum()) + 1
        return [
            f"No logged episode agrees with the policy as far as step {step}. From there on, "
            "pdis and cwpdis count nothing, and dr, wdr and magic rest on the model alone."
        ]
    notes = [
        f"The {episodes:,} episodes are worth about {found.effective_episodes:,.0f} of the "
        f"policy's own. The mean weight is {found.mean_weight:.3g} (1 is expected) and the largest "
        f"is {found.largest_weight:.3g}, or {_percent(found.largest_share)} of the total."
    ]
    if found.effective_episodes < FEW_EPISODES:
        notes.append("So few episodes carry weight that estimates are noise, or rest on the model.")
    # One step's ratio has a mean of 1 too, and far lighter tails than an episode's weight.
    ratio = np.minimum(weights.ratio, 1e100)
    excess = ratio.mean() + (found.unsupported or 0) - 1
    if len(ratio) >= 1000 and abs(excess) > 0.02 + _PLAINLY_OFF * ratio.std() / len(ratio) ** 0.5:
        cause = "" if excess > 0 else ", or the policy takes actions that the logger rarely does"
        notes.append(
            f"A step's ratio averages {ratio.mean():.3g}. The propensities may be wrong{cause}."
        )
    return notes


def log_notes(prepared: PreparedLog, bounder: Bounder | None, gaps: bool) -> tuple[str, ...]:
    log, notes = prepared.log, wording.of_unfinished(prepared.log, prepared.question)
    if notes:
        notes.append("The estimates count only the return up to each cut.")
    if gaps:
        notes.append("The estimates count each missing outcome as the worst; the bounds allow any.")
    if bounder is None:
        try:
            prepared.question.required_limits(log)
        except InputError as error:
            notes.append(f"There are no bounds. {error.message} Or add --approximate.")
    if logged_propensity(log).min() == 1:
        notes.append(
            "The logger is deterministic. The log shows what follows its own actions, and so the "
            "value of a policy wherever the two agree. It cannot show what any other action would "
            "have done, however large it grows: only randomising, or a model from elsewhere, can."
        )
    if prepared.estimated:
        fit = prepared.estimated.calibration
        notes.append(
            f"Propensities are estimated ({fit.method}), so every figure is approximate. On "
            f"held-out episodes the log loss is {fit.log_loss:.3g}, against "
            f"{fit.log_loss_without_state:.3g} without the state, and "
            f"{_percent(fit.calibration_error)} of probability is miscalibrated. The smallest "
            f"propensity is {fit.smallest_propensity:.3g}."
        )
    return tuple(notes)


def assumptions(prepared: PreparedLog, bounder: Bounder | None, baseline: str) -> tuple[str, ...]:
    log = prepared.log
    lines = [wording.NO_CONFOUNDER if prepared.estimated else wording.true_propensities(log)]
    on = getattr(bounder, "on", None)
    if on in ("am", "drl") or (on == "options" and prepared.methods.reset):
        lines.insert(0, wording.MARKOV)
    if bounder and bounder.guarantee == "approximate":
        lines += [wording.SUPPORT, wording.LARGE_SAMPLE]
    elif bounder:
        lines.append(wording.return_range(log, prepared.question))
    if prepared.methods.gap and wording.SUPPORT not in lines:
        lines.append(f"For fair selection only: {wording.SUPPORT}")
    lines.append("No policy was chosen or tuned on this log.")
    return (*lines, *wording.of_a_split(log), *wording.of_the_run(log, baseline))


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
