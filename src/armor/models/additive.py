"""A sparse additive regression by empirical Bayes, which needs no tuning and little data.

A column of numbers has no effect, a straight one, a step or a smooth curve, and a column of labels
has none or one for each label. Each fit is the posterior mean over these and over the effect's
size, whose prior is learned from all the columns (as in Kim, Wang, Carbonetto and Stephens, 2024).
Products of two columns are added where they stand out.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from armor.kernel.arrays import Floats
from armor.models.coded import Coded, bin_values
from armor.policies.coding import Coding
from armor.policies.ensemble import Term

_SHAPES = np.array([0.45, 0.25, 0.3])  # the prior chances of a line, a step and a curve
_IMAGINED, _NULL = 3, 0.5  # columns with an effect and without, which steady the learned prior
_DECAY = 0.6  # in the prior chance, from one size of effect to the next
_WAVES = 10  # cosines in a curve
_SWEEPS, _EM_STEPS = 4, 15
_NEGLIGIBLE = 0.3  # of one row's noise variance, in an effect's sum of squares
_OWN_EFFECT, _PLAIN = 3, 10  # squared z scores
_MOST_PAIRED, _MOST_PRODUCTS = 48, 16
_FEW_LABELS = 12  # each of which may enter a product


@dataclass(frozen=True, eq=False)
class Additive:
    intercept: Floats
    terms: tuple[Term, ...]

    def predict(self, coded: Coded) -> Floats:
        start = np.tile(self.intercept, (coded.size, 1))
        return sum((term.values(coded.codes) for term in self.terms), start)


def fit_additive(coded: Coded, targets: Floats, weight: Floats, unused: int = 0) -> Additive:
    """`targets` is rows × outputs, with like noise in each, and `weight` has a mean of 1.

    `unused` counts the columns that were screened out, which the prior must not forget.
    """
    intercept = weight @ targets / coded.size
    residual = np.ascontiguousarray((targets - intercept).T)
    if not (coded.codings and np.any(residual)):
        return Additive(intercept, ())
    squares = weight**2 * np.mean(residual**2, axis=0)
    squares /= squares.sum() / coded.size
    columns = [
        _Column(coding, codes, weight, squares, len(residual))
        for coding, codes in zip(coded.codings, coded.codes, strict=True)
    ]
    prior = _Prior(coded.size, unused)
    # Of columns that are alike, the first to be fitted keeps the effect, so the best goes first.
    weighted = residual * weight
    best_first = sorted(columns, key=lambda column: -column.strength(weighted))
    noise = _backfit(best_first, residual, weight, prior, _SWEEPS)
    products = _products(columns, residual, weight, noise, prior)
    active = [column for column in columns if column.explained > _NEGLIGIBLE * noise]
    if products and active:
        _backfit(active, residual, weight, prior, 1)
    least = max(_NEGLIGIBLE * noise, 1e-4 * sum(column.explained for column in active))
    terms = [Term((p,), (c.effect,)) for p, c in enumerate(columns) if c.explained > least]
    for term, mean in products:
        terms.append(term)
        intercept = intercept - mean
    return Additive(intercept, tuple(terms))


class _Prior:
    """The chances of each size of effect, as its expected sum of squares over the noise."""

    def __init__(self, rows: int, unused: int) -> None:
        self.sizes = 3.0 ** np.arange(1, 4 + np.log(rows) / np.log(3))
        self.start = _DECAY ** np.arange(len(self.sizes)) * (1 - _DECAY)
        self.unused = unused
        self.chances, self.shapes = self.start / (5 + unused / 4), _SHAPES

    def learn(self, evidence: Floats) -> None:
        """By expectation-maximisation, from columns × shapes × sizes of log Bayes factors."""
        for _ in range(_EM_STEPS):
            posterior = self.posterior(evidence).sum(axis=0)
            self.chances = (posterior.sum(axis=0) + _IMAGINED * self.start) / (
                len(evidence) + self.unused + _IMAGINED + _NULL
            )
            shapes = posterior.sum(axis=1) + 3 * _SHAPES
            self.shapes = shapes / shapes.sum()

    def posterior(self, evidence: Floats) -> Floats:
        """Shapes × sizes, like `evidence`. What it lacks of 1 is the chance of no effect."""
        top = np.maximum(evidence.max(axis=(-2, -1), keepdims=True), 0)
        odds = self.shapes[:, None] * self.chances * np.exp(evidence - top)
        nothing = (1 - self.chances.sum()) * np.exp(-top)
        return odds / (odds.sum(axis=(-2, -1), keepdims=True) + nothing)


class _Column:
    """One column's effect, refitted from the sums of the residuals in its bins."""

    def __init__(
        self, coding: Coding, codes: np.ndarray, weight: Floats, squares: Floats, outputs: int
    ) -> None:
        self.coding, self.codes = coding, codes
        self.counts = np.bincount(codes, weight, coding.size).astype(np.float64)
        self.effect, self.explained = np.zeros((coding.size, outputs)), 0.0
        self.line = _line(coding, self.counts)
        if not coding.labels:
            self.basis, self.spread, self.steps = _basis(coding, self.counts, self.line)
            self.noise = np.maximum(np.bincount(codes, squares, coding.size) @ self.basis**2, 1)

    def strength(self, weighted: Floats) -> float:
        """The most that a line or a step explains of these weighted residuals; 0 for labels."""
        if self.coding.labels:
            return 0.0
        sums = np.array([np.bincount(self.codes, each, self.coding.size) for each in weighted])
        return float(np.sum((sums @ self.basis) ** 2, axis=0).max())

    def factors(self) -> list[Floats]:
        """The functions of this column that may enter a product, each of about unit spread."""
        if 2 < len(self.coding.labels) <= _FEW_LABELS:
            shares = self.counts / self.counts.sum()
            centred = np.eye(len(shares)) - shares[:, None]
            return list(centred[shares > 0.02] / np.sqrt(shares[shares > 0.02, None]))
        return [np.clip(self.line, -3, 3)] if self.line.any() else []

    def refit(self, sums: Floats, noise: float, prior: _Prior) -> Floats:
        """Sets the effect, and returns the log Bayes factor of each shape and size."""
        sums = sums + self.counts[:, None] * self.effect
        sums -= np.outer(self.counts, sums.sum(axis=0) / self.counts.sum())
        if self.coding.labels:
            counts = np.maximum(self.counts, 1e-300)
            spread, squares = counts / counts.sum(), np.sum(sums**2, axis=1) / (noise * counts)
            kept, evidence = _evidence(prior.sizes, spread, squares, sums.shape[1])
            # Centring takes one label's worth of freedom away.
            free = evidence.sum(axis=1) + sums.shape[1] / 2 * -np.log1p(-kept) @ spread
            factors = np.tile(free, (len(_SHAPES), 1))
            effect = (prior.posterior(factors).sum(axis=0) @ kept / counts)[:, None] * sums
        else:
            z = self.basis.T @ sums
            squares = np.sum(z**2, axis=1) / noise
            # A few large residuals in a small bin are not to pass for a step. But a plain effect
            # makes large residuals too, so the allowance for them is bounded.
            squares = np.maximum(squares / self.noise, squares - _PLAIN * (self.noise - 1))
            kept, evidence = _evidence(prior.sizes, self.spread, squares, z.shape[1])
            steps, curve = slice(1, 1 + len(self.steps)), slice(1 + len(self.steps), None)
            top = evidence[:, steps].max(axis=1, keepdims=True)
            where = self.steps * np.exp(evidence[:, steps] - top) + 1e-300
            total = where.sum(axis=1, keepdims=True)
            shapes = evidence[:, 0], (top + np.log(total))[:, 0], evidence[:, curve].sum(axis=1)
            posterior = prior.posterior(factors := np.array(shapes))
            kept[:, steps] *= where / total
            parts = kept[:, :1], kept[:, steps], kept[:, curve]
            shrink = np.concatenate([p @ k for p, k in zip(posterior, parts, strict=True)])
            effect = self.basis @ (shrink[:, None] * z)
        self.effect = effect - self.counts @ effect / self.counts.sum()
        self.explained = float(np.sum(self.counts @ self.effect**2))
        return factors


def _evidence(
    sizes: Floats, spread: Floats, squares: Floats, outputs: int
) -> tuple[Floats, Floats]:
    """Sizes × directions: the share of an estimate to keep, and its log Bayes factor."""
    variance = sizes[:, None] * spread
    kept = variance / (1 + variance)
    return kept, (kept * squares - outputs * np.log1p(variance)) / 2


def _line(coding: Coding, counts: Floats) -> Floats:
    """Each code's standardised number. It is 0 if missing, and for three labels or more."""
    line = np.zeros(coding.size)
    if len(coding.labels) <= 2:
        values = np.arange(2.0) if coding.labels else bin_values(coding)
        present = counts[: len(values)] + 1e-300
        line[: len(values)] = values - np.average(values, weights=present)
    return line / (np.sqrt(counts @ line**2 / counts.sum()) or np.inf)


def _basis(coding: Coding, counts: Floats, line: Floats) -> tuple[Floats, Floats, Floats]:
    """Codes × directions of unit length: the line, each step, then the axes of the curves' prior.

    With them come each direction's share of an effect's size, and each step's prior chance.
    """
    shares, bins = counts / counts.sum(), len(coding.edges) + 1
    present, places = np.arange(coding.size) < bins, np.arange(coding.size)[:, None]
    steps = np.column_stack([places <= np.arange(bins - 1), *[~present] * coding.missing])
    chances = np.append(shares[: bins - 1] + shares[1:bins], [0.5] * coding.missing) + 1e-9
    rank = (np.cumsum(shares) - shares / 2) / max(shares[:bins].sum(), 1e-300)
    waves = np.arange(1, _WAVES + 1)
    cosines = (
        np.cos(np.pi * rank[:, None] * waves) * present[:, None] / np.hypot(1, (waves / 4) ** 2)
    )
    curves = np.column_stack([0.5 * line, cosines, ~present])
    curves -= shares @ curves
    spread, axes = np.linalg.eigh(curves.T * shares @ curves)
    useful = spread > max(1e-6 * spread[-1], 1e-12)
    basis = np.column_stack([line, steps - shares @ steps, curves @ axes[:, useful]])
    lengths = np.sqrt(counts @ basis**2)
    basis /= np.where(lengths > 1e-6, lengths, np.inf)
    spread = np.append(np.ones(1 + len(chances)), spread[useful] / spread[useful].sum())
    return basis, spread, chances / chances.sum()


def _backfit(
    columns: list[_Column], residual: Floats, weight: Floats, prior: _Prior, sweeps: int
) -> float:
    """Refits the columns in turn, keeping `residual` up to date. Returns the noise's variance."""
    floor = 1e-6 * float(np.mean(residual**2)) + 1e-300
    for _ in range(sweeps):
        noise, evidence = max(float(np.mean(residual**2 @ weight)) / len(weight), floor), []
        weighted = residual * weight
        for column in columns:
            codes, before = column.codes.astype(np.int64), column.effect
            sums = [np.bincount(codes, each, len(before)) for each in weighted]
            evidence.append(column.refit(np.column_stack(sums), noise, prior))
            change = column.effect - before
            if np.sum(column.counts @ change**2) < 0.05 * noise:
                column.effect = before
                continue
            residual -= change.T.take(codes, axis=1)
            np.multiply(residual, weight, out=weighted)
        prior.learn(np.array(evidence))
    return noise


def _products(
    columns: list[_Column], residual: Floats, weight: Floats, noise: float, prior: _Prior
) -> list[tuple[Term, Floats]]:
    """Terms for the products that stand out, each with its mean. `residual` is kept up to date."""
    strongest = sorted(range(len(columns)), key=lambda place: -columns[place].explained)
    factors = [(place, line) for place in strongest for line in columns[place].factors()]
    if len(factors) < 2:
        return []
    places, lines = zip(*factors[:_MOST_PAIRED], strict=True)
    x = np.array(
        [u.astype("f4").take(columns[p].codes) for p, u in zip(places, lines, strict=True)]
    )
    first, second = np.nonzero(np.less.outer(places, places))
    sums = np.array([(x * each.astype("f4")) @ x.T for each in residual * weight])
    lengths = (x**2 * weight.astype("f4")) @ (x**2).T + 1e-9
    scores = (np.sum(sums.astype(np.float64) ** 2, axis=0) / lengths)[first, second]
    # A pair is likelier, one among fewer, if both its columns have effects of their own.
    own = np.array([columns[place].explained > _OWN_EFFECT * noise for place in places])
    rivals = np.where(both := own[first] & own[second], both.sum() + 2, len(first) + 4)
    terms = []
    merit = scores / noise - 2 * np.log(rivals)
    for pair in np.argsort(-merit)[: min(_MOST_PRODUCTS, np.count_nonzero(merit > 0))]:
        one, other = first[pair], second[pair]
        product = (x[one] * x[other]).astype(np.float64)
        mean = weight @ product / len(weight)
        product -= mean
        length = max(weight @ product**2, 1e-9)
        slope = residual @ (weight * product) / length
        squares = np.array([length * slope @ slope / noise])
        kept, evidence = _evidence(prior.sizes, np.ones(1), squares, len(slope))
        odds = prior.start * np.exp(np.minimum(evidence[:, 0], 200)) / rivals[pair]
        if odds.sum() < 0.3:
            continue
        slope *= odds @ kept[:, 0] / (1 + odds.sum())
        residual -= np.outer(slope, product)
        tables = np.outer(lines[one], slope), np.outer(lines[other], np.ones(len(slope)))
        terms.append((Term((places[one], places[other]), tables), mean * slope))
    return terms
