"""What the user declares about returns. Nothing here is read from the data."""

from dataclasses import dataclass, replace
from math import inf, isfinite
from numbers import Real
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, run_sums
from armor.logs.log import Log
from armor.logs.prices import Prices

_SLACK = 1e-9  # of the range: sums of floats may stray this far outside it


@dataclass(frozen=True, kw_only=True)
class Question:
    """The return to be judged, and how sure the answer must be.

    Parameters
    ----------
    gamma
        Discount per step. The first reward is undiscounted.
    delta
        The largest chance of a wrong answer that you accept.
    return_range
        The least and greatest return that any episode could have.
    reward_range
        The least and greatest reward that any step could have.
    horizon
        The most steps that any episode could have.
    price
        What actions cost, in the reward's units: A=0.1,B=2, or the column of what each step spent.
        The gain is net of it, and the ranges are those of the gross reward.
    max_price
        The most that any episode could spend. By default it follows from the listed prices, or
        else it is the width of the range of returns.
    cap
        Returns above this count as this, which tames a heavy tail.
    seed
        Fixes the split and every other random choice.
    learner
        In Python, a regressor in scikit-learn's style, for the searches and the forecasts.
    """

    gamma: float = 1.0
    delta: float = 0.05
    return_range: tuple[float, float] | None = None
    reward_range: tuple[float, float] | None = None
    horizon: int | None = None
    price: str | None = None
    max_price: float | None = None
    cap: float | None = None
    seed: int = 0
    learner: Any = None

    def __post_init__(self) -> None:
        if not 0 < self.gamma <= 1:
            raise InputError(f"--gamma is {self.gamma}.", "Give a value above 0 and at most 1.")
        if not 0 < self.delta <= 0.5:
            cure = "Give the risk, above 0 and at most 0.5: for 95% confidence, 0.05."
            raise InputError(f"--delta is {self.delta}.", cure)
        if self.horizon is not None and self.horizon < 1:
            raise InputError(f"--horizon is {self.horizon}.", "Give a number of steps, 1 or more.")
        if self.seed < 0:
            raise InputError(f"--seed is {self.seed}.", "Give a whole number, 0 or more.")
        check_range("--return-range", self.return_range)
        check_range("--reward-range", self.reward_range)
        self._check_money()

    def _check_money(self) -> None:
        if (prices := Prices.of(self.price)) and not isinstance(self.price, str):
            object.__setattr__(self, "price", prices.listed)  # as JSON can record it
        if self.max_price is not None and self.price is None:
            raise InputError("--max-price is given alone.", "Add --price.")
        for option, value, least in (("--max-price", self.max_price, 0), ("--cap", self.cap, -inf)):
            if value is not None and not (isinstance(value, Real) and least < float(value) < inf):
                cure = "Give a finite number" + " above 0" * (least == 0)
                raise InputError(f"{option} is {value}.", f"{cure}.")

    @property
    def price_column(self) -> str | None:
        return None if Prices.of(self.price) else self.price

    def about(self, limits: tuple[float, float] | None) -> "Question":
        """The same question of another outcome, whose plain total has these limits."""
        plain: dict[str, Any] = dict.fromkeys(("reward_range", "price", "max_price", "cap"))
        return replace(self, return_range=limits, gamma=1.0, **plain)

    def discounts(self, log: Log) -> Floats:
        """γ to the power of each step's number."""
        return (self.gamma ** np.arange(log.lengths.max(initial=0), dtype=np.float64))[log.step]

    def discounted(self, log: Log) -> Floats:
        """Each step's part of its episode's return."""
        return log.reward if self.gamma == 1 else log.reward * self.discounts(log)

    def returns(self, log: Log) -> Floats:
        return run_sums(self.discounted(log), log.offsets)

    def steps(self, log: Log) -> int | None:
        """The most steps that an episode could have, if that is known."""
        return 1 if log.one_step else self.horizon

    def discounted_steps(self, log: Log) -> float:
        """The most that an episode's discounts could add up to."""
        steps = self.steps(log) or inf
        return steps if self.gamma == 1 else (1 - self.gamma**steps) / (1 - self.gamma)

    def reward_limits(self, log: Log) -> tuple[float, float] | None:
        """The range of `log.reward`, if declared."""
        ranges = log.money or self
        declared = ranges.reward_range or (ranges.return_range if self.steps(log) == 1 else None)
        return declared and _signed(declared, log)

    def return_limits(self, log: Log) -> tuple[float, float] | None:
        """The range of `returns`, if it follows from what was declared."""
        ranges, total = log.money or self, self.discounted_steps(log)
        low, high = _signed(ranges.return_range or (-inf, inf), log)
        if ranges.reward_range and isfinite(total):
            least, most = _signed(ranges.reward_range, log)
            # An episode may end after its first step.
            low, high = max(low, min(least, least * total)), min(high, max(most, most * total))
        return (low, high) if isfinite(low) else None

    def required_limits(self, log: Log) -> tuple[float, float]:
        if limits := self.return_limits(log):
            return limits
        if self.reward_range:
            raise InputError(
                "Undiscounted rewards over any number of steps could add up to anything.",
                "Add --horizon with the most steps that an episode could have, or --return-range.",
            )
        seen = self.returns(as_logged(log)) * (-1 if log.is_cost else 1)
        example = ", such as --return-range 0 1" if 0 <= seen.min() <= seen.max() <= 1 else ""
        raise InputError(
            "A guarantee needs the range of possible returns, and a log cannot reveal it: "
            f"this one spans {seen.min():g} to {seen.max():g}, but a rare episode may do worse.",
            f"Add --return-range LO HI{example}; or --reward-range LO HI with --horizon.",
        )

    def check(self, log: Log) -> None:
        """Refuse a log that contradicts what was declared."""
        if self.horizon is not None and (late := np.flatnonzero(log.step >= self.horizon)).size:
            problem = f"This episode runs past the horizon of {self.horizon} steps."
            raise log.error(late[0], None, problem, "Raise --horizon.")
        log = as_logged(log)
        for kind, declared in (("reward", self.reward_range), ("return", self.return_range)):
            if declared is None:
                continue
            values = log.reward if kind == "reward" else self.returns(log)
            values = -values if log.is_cost else values
            if self.cap is not None and (kind == "return" or self.steps(log) == 1):
                values = np.minimum(values, self.cap)
            low, high = declared
            slack = _SLACK * (high - low)
            outside = (values < low - slack) | (values > high + slack)
            if log.gaps is not None:
                anywhere = np.logical_or.reduceat(log.gaps, log.offsets[:-1])
                outside &= ~(log.gaps if kind == "reward" else anywhere)
            if outside.any():
                first = int(outside.argmax())
                raise log.error(
                    first if kind == "reward" else log.offsets[first + 1] - 1,
                    log.reward_column,
                    f"The {kind} {values[first]:g} lies outside the declared {low:g} to {high:g}.",
                    f"Correct the row, or widen --{kind}-range to all that could happen.",
                )


def as_logged(log: Log) -> Log:
    """With its rewards as they were before any cap or price."""
    if log.gross is None:
        return log
    return replace(log, reward=log.gross, gross=None, spend=None, money=None)


def check_range(option: str, ends: Any) -> None:
    is_pair = np.shape(ends) == (2,) and np.asarray(ends).dtype.kind in "biuf"
    if ends is not None and not (is_pair and ends[0] < ends[1] and isfinite(ends[1] - ends[0])):
        raise InputError(f"{option} is {ends}.", "Give two finite numbers, the lower first.")


def _signed(ends: tuple[float, float], log: Log) -> tuple[float, float]:
    low, high = map(float, ends)
    return (-high, -low) if log.is_cost else (low, high)
