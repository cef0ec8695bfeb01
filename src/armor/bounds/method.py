"""What every bound shares: its promise, what it must be told, and the check of both."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, inf, isfinite, sqrt
from typing import Any, Literal, TypeAlias

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats

Promise: TypeAlias = Literal["finite-sample", "anytime-valid", "approximate"]
_SLACK = 1e-9  # sums of floats may stray this far past a limit, relative to their size
_MOST_REDRAWN = 100_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Checked scores. For a bound with a guarantee, they are shifted so that their floor is 0."""

    values: Floats
    delta: float
    ceiling: float = inf
    largest_mean: float = inf
    seed: int = 0

    @property
    def size(self) -> int:
        return len(self.values)

    def pooled(self) -> "Sample":
        """Very many distinct scores as the means of equal random groups, which cost less to redraw.

        Those are independent too, with the same floor and mean. Less than a group is left out.
        """
        each = ceil(self.size / _MOST_REDRAWN)
        if each == 1 or len(np.unique(self.values)) <= _MOST_REDRAWN // each:
            return self
        mixed = np.random.default_rng([self.seed, 1]).permutation(self.values)
        return replace(self, values=mixed[self.size % each :].reshape(-1, each).mean(axis=1))


@dataclass(frozen=True)
class Method:
    """One way to bound a mean. Call `lower`, `upper` or `predicted`, which check their input.

    Every one takes scores, `delta`, `floor` and `ceiling` (the limits of any possible score),
    `mean_range` (the limits of their mean, if narrower) and `seed`. Limits must be known without
    seeing the scores. Too few scores give the limit of the mean, which is always true.
    """

    name: str
    compute: Callable[[Sample], float]
    promise: Promise
    needs: Literal["ceiling", "largest_mean"] | None = None  # besides a floor
    fewest: int = 1
    predict: Callable[[Sample, int], float] | None = None

    @property
    def guaranteed(self) -> bool:
        return self.promise != "approximate"

    def lower(self, scores: Any, **given: Any) -> float:
        """A number that exceeds the true mean with probability at most `delta`."""
        return self._bound(self.compute, 1, scores, **given)

    def upper(self, scores: Any, **given: Any) -> float:
        """A number that falls short of the true mean with probability at most `delta`."""
        return self._bound(self.compute, -1, scores, **given)

    def predicted(self, scores: Any, size: int, **given: Any) -> float:
        """The lower bound to expect from `size` scores like these. It guarantees nothing."""

        def rescaled(sample: Sample) -> float:
            mean = float(sample.values.mean())
            return mean - (mean - self.compute(sample)) * sqrt(sample.size / size)

        def predict(sample: Sample) -> float:
            if size < self.fewest:
                return -inf
            return self.predict(sample, size) if self.predict else rescaled(sample)

        return self._bound(predict, 1, scores, **given)

    def _bound(
        self,
        compute: Callable[[Sample], float],
        sign: int,
        scores: Any,
        *,
        delta: float = 0.05,
        floor: float = -inf,
        ceiling: float = inf,
        mean_range: tuple[float, float] = (-inf, inf),
        seed: int = 0,
    ) -> float:
        values = sign * checked(scores, delta, floor, ceiling)
        near, far = (floor, ceiling) if sign > 0 else (-ceiling, -floor)
        least, most = sorted((sign * mean_range[0], sign * mean_range[1]))
        sample = Sample(values, delta, far, min(most, far), seed)
        shift = 0.0
        if self.guaranteed:
            self._check_limits(sample, near, sign)
            shift = near
            sample = replace(
                sample,
                values=np.maximum(values - near, 0),
                ceiling=far - near,
                largest_mean=sample.largest_mean - near,
            )
        if sample.size < self.fewest or sample.largest_mean + shift <= near:
            return sign * max(near, least)
        return sign * float(min(max(compute(sample) + shift, least), most))

    def _check_limits(self, sample: Sample, near: float, sign: int) -> None:
        near_name, far_name = ("floor", "ceiling")[::sign]
        if not isfinite(near):
            missing = near_name
        elif self.needs and not isfinite(getattr(sample, self.needs)):
            missing = far_name if self.needs == "ceiling" else f"{far_name} or a mean_range"
        else:
            return
        raise InputError(
            f"The {self.name} bound holds only for scores with a known {missing}.",
            "Give what any score could be, not what these are; or use an approximate bound.",
        )


def checked(scores: Any, delta: float, floor: float, ceiling: float = inf) -> Floats:
    """The scores as an array, once they and `delta` are fit for a bound."""
    if not 0 < delta < 1:
        raise InputError(f"delta is {delta}.", "Give a value between 0 and 1, like 0.05.")
    try:
        values = np.asarray(scores, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("The scores are not all numbers.", "Give an array of numbers.") from error
    if values.ndim != 1:
        raise InputError(f"The scores have shape {values.shape}.", "Give one flat array.")
    slack = _SLACK * max((abs(end) for end in (floor, ceiling) if isfinite(end)), default=0)
    fits = np.isfinite(values) & (values >= floor - slack) & (values <= ceiling + slack)
    if not fits.all():
        first = int(fits.argmin())
        raise InputError(
            f"The score {values[first]:g} is not a finite number from {floor:g} to {ceiling:g}.",
            "Correct it, or widen the limits to all that could happen.",
            row=first + 1,
        )
    return values
