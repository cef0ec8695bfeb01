"""The choices of method that `evaluate` offers. The defaults need none of them."""

from dataclasses import dataclass
from math import inf
from typing import Any

from armor.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Methods:
    """Which estimates and bounds to give.

    Parameters
    ----------
    estimator
        More estimators to show, as A,B: am, fqe, us, phwis, incris, options, mis, drl, or all of
        these; and neural-fqe.
    bound
        In place of the default: betting, gaffke, cut, anderson, bernstein, hoeffding, plug-in,
        anytime, plug-in-anytime, student-t, percentile, bca, wdr-bootstrap or model-bootstrap.
    bound_on
        The estimator that --bound is applied to: by default is, or dr for an approximate bound.
    approximate
        Give large-sample bounds, which need no range; and estimate propensities if none are logged.
    markov
        Assume that the state columns are a Markov state, and bound by replay, with no propensities.
    confounding
        With --approximate, widen the bounds for an unlogged factor that multiplies or divides the
        odds of each action by up to this much.
    model
        The value model: auto, table, linear or boosting. In Python, any scikit-learn regressor too.
    q
        Your own action values, fitted to other data: a table of state columns, the action and q.
    propensity_model
        Estimate the logger: auto, counts, neighbours or classifier. In Python, any classifier too.
    risk
        A share such as 0.1: also bound that quantile of returns, and the mean of that worst tail.
    gap
        Also select fairly among policies whose values differ by at least this.
    max_ratio
        The largest ratio of policy to logger that any step could have; hoeffding, bernstein and
        --gap need it, unless both are tables.
    support_share
        For us: the logger's exact chance of an episode that the policy could produce.
    option_start
        The column that marks the steps at which an option was chosen; the action is the option.
    reset
        For options: the column that marks steps whose state owes nothing to earlier actions.
    bandwidth
        The width of the kernel that smooths a point policy over continuous actions.
    action_range
        The limits of continuous actions.
    ahead
        With --time, the length of the period to forecast, as a share of the log's span.
    """

    estimator: tuple[str, ...] = ()
    bound: str | None = None
    bound_on: str | None = None
    approximate: bool = False
    markov: bool = False
    confounding: float | None = None
    model: Any = "auto"
    q: Any = None
    propensity_model: Any = None
    risk: float | None = None
    gap: float | None = None
    max_ratio: float | None = None
    support_share: float | None = None
    option_start: str | None = None
    reset: str | None = None
    bandwidth: float | None = None
    action_range: tuple[float, float] | None = None
    ahead: float = 0.1

    def __post_init__(self) -> None:
        for name, most in (
            *((name, 1.0) for name in ("risk", "support_share", "ahead")),
            *((name, inf) for name in ("gap", "max_ratio", "bandwidth")),
        ):
            value = getattr(self, name)
            if value is not None and not (0 < value <= most and value < inf):
                limit = " and at most 1" if most == 1 else ""
                option = f"--{name.replace('_', '-')}"
                raise InputError(f"{option} is {value}.", f"Give a number above 0{limit}.")
        if self.action_range and not self.action_range[0] < self.action_range[1]:
            raise InputError(f"--action-range is {self.action_range}.", "Give the lower first.")
        if self.bound_on and not self.bound:
            raise InputError("--bound-on has no bound to apply.", "Name one with --bound.")
