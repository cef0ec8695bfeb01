"""The default regression on features: an additive model and boosted trees, stacked.

The additive model needs the least data. The trees, which find interactions, get the weight that
their held-out predictions have earned, and are not grown if the residuals show no interaction.
"""

from dataclasses import replace

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.models.additive import Additive, fit_additive
from armor.models.boosting import Boosting, best_rounds, splittable
from armor.models.coded import Coded
from armor.policies.ensemble import Ensemble, Term, Tree

FOLDS = 4
_MOST_COLUMNS = 60  # any more are screened out
_FEWEST_BOOSTED = 500  # rows
_AMPLE = 30_000  # rows; with more, one held-out fold is enough
_MOST_BOOSTED = 2_500_000  # rows × columns
_MOST_OUTPUTS = 6  # for trees, which take them one at a time
_MOST_LEADING = 8  # columns, among whose pairs a missed pattern is sought
_PLAINLY = 3.5  # standard deviations, for such a pattern
_WORTH_TREES = 0.01  # of the variance that the additive model explains
_DOUBT = 0.8  # standard errors, taken off the trees' weight


def fit_ensemble(
    coded: Coded, targets: Floats, weight: Floats, fold: Ints, *, trees: bool = True
) -> Ensemble:
    """`targets` is rows × outputs, and `fold` is each row's, from 0 to `FOLDS` − 1."""
    intercept = weight @ targets / weight.sum()
    scale = float(np.sqrt(np.mean((targets - intercept) ** 2)))
    if not (scale > 0 and coded.codings):
        return Ensemble(intercept)
    targets, weight = (targets - intercept) / scale, weight / weight.mean()
    places, additive = _additive(coded, targets, weight)
    shares, grown = np.zeros(len(intercept)), list[Tree]()
    if trees and coded.size >= _FEWEST_BOOSTED and len(intercept) <= _MOST_OUTPUTS:
        chance = _MOST_BOOSTED / (coded.size * len(places))
        rows = np.flatnonzero(np.random.default_rng(0).random(coded.size) < chance)
        coded, targets, weight = coded.take(rows), targets[rows], weight[rows]
        if _misses_much(additive, coded.select(places), targets, weight):
            shares, grown = _boosted(coded, targets, weight, fold[rows], places, scale)
    kept = scale * (1 - shares)
    terms = (
        Term(tuple(places[p] for p in term.inputs), (term.tables[0] * kept, *term.tables[1:]))
        for term in (additive.terms if kept.any() else ())
    )
    intercept = intercept + kept * additive.intercept
    return _trimmed(Ensemble(intercept, coded.codings, tuple(terms), tuple(grown)))


def _additive(coded: Coded, targets: Floats, weight: Floats) -> tuple[list[int], Additive]:
    """The places of the codings worth using, and a model of those."""
    weight, count = weight / weight.mean(), len(coded.codings)
    places = _screened(coded, targets, weight) if count > _MOST_COLUMNS else [*range(count)]
    return places, fit_additive(coded.select(places), targets, weight, count - len(places))


def _misses_much(additive: Additive, coded: Coded, targets: Floats, weight: Floats) -> bool:
    """Whether trees are worth trying: two columns interact, or their residuals show a pattern.

    Trees split first on a column with an effect of its own, so only pairs with one count.
    """
    fitted = additive.predict(coded)
    weighted = (targets - fitted).T * weight
    squares = np.sum(weighted**2, axis=0)
    worth = _WORTH_TREES * np.sum(fitted.var(axis=0)) * squares.size / (squares.mean() + 1e-300)
    effects = {term.inputs[0]: term.tables[0] for term in additive.terms if len(term.inputs) == 1}
    if any(len(term.inputs) > 1 and {*term.inputs} <= {*effects} for term in additive.terms):
        return True
    quarters = []
    for place, (coding, codes) in enumerate(zip(coded.codings, coded.codes, strict=True)):
        ranked = coding.labels and place in effects
        order = np.argsort(effects[place][:, 0]) if ranked else np.arange(coding.size)
        counts = np.bincount(codes, minlength=coding.size)[order]
        quarter = np.empty(coding.size, dtype=np.uint8)
        quarter[order] = 4 * (np.cumsum(counts) - counts / 2) // (coded.size + 1)
        quarters.append(quarter.take(codes))
    strongest = sorted(effects, key=lambda p: -effects[p].take(coded.codes[p], axis=0).var())
    for first in strongest[:_MOST_LEADING]:
        for second in range(len(quarters)) if first == strongest[0] else strongest[:_MOST_LEADING]:
            cell = (4 * quarters[first] + quarters[second]).astype(np.int64)
            noise = np.bincount(cell, squares)
            sums = np.array([np.bincount(cell, each) for each in weighted])[:, noise > 0]
            excess = len(sums) * (np.sum(sums**2 / noise[noise > 0]) - sums.shape[1])
            if excess > max(_PLAINLY * np.sqrt(2 * sums.size), len(sums) * worth):
                return True
    return False


def _boosted(
    coded: Coded, targets: Floats, weight: Floats, fold: Ints, places: list[int], scale: float
) -> tuple[Floats, list[Tree]]:
    """The trees' share of each output, and the trees times that share and `scale`."""
    shares, trees = np.zeros(targets.shape[1]), list[Tree]()
    folds, kept, held_out, rivals = [], [], [], []
    for own in range(1 if coded.size > _AMPLE else FOLDS):
        inside, outside = np.flatnonzero(fold != own), np.flatnonzero(fold == own)
        if len(inside) < coded.size / 4 or not len(outside):
            return shares, trees
        # Each fold screens for itself, or the columns that were lucky would look useful.
        train = coded.take(inside)
        used, additive = _additive(train, targets[inside], weight[inside])
        train, rest = train.select(used), coded.select(used).take(outside)
        if not (splittable(train).codings and splittable(coded.select(places)).codings):
            return shares, trees
        folds.append(Boosting(splittable(train), weight[inside], splittable(rest)))
        rivals.append(additive.predict(rest))
        kept.append(inside)
        held_out.append(outside)
    rows, rival = np.concatenate(held_out), np.concatenate(rivals)
    whole = folds[0] if len(folds) == 1 else Boosting(splittable(coded.select(places)), weight)
    for output, target in enumerate(targets.T):
        for each, inside in zip(folds, kept, strict=True):
            each.start(target[inside])
        rounds, predicted = best_rounds(folds, target[rows], weight[rows])
        errors, change = target[rows] - rival[:, output], predicted - rival[:, output]
        if rounds and (share := _share(errors, change, weight[rows])):
            if whole is not folds[0]:
                whole.start(target)
            shares[output] = share
            trees += whole.trees(rounds, output, share * scale)
    return shares, trees


def _share(errors: Floats, change: Floats, weight: Floats) -> float:
    """How far to move from one model towards another: by least squares, less some doubt."""
    noise, length = np.mean(weight * errors**2), weight @ change**2
    earned = weight @ (errors * change) - _DOUBT * np.sqrt(noise * length)
    share = min(float(earned / (length + 4 * noise + 1e-300)), 1.0)
    return share if share > 0.1 else 0.0


def _screened(coded: Coded, targets: Floats, weight: Floats) -> list[int]:
    """The columns across whose labels, or thirds, the targets' means differ most."""
    weighted = (targets - weight @ targets / coded.size).T * weight
    noise, scores = np.mean(weighted**2) + 1e-300, []
    for coding, codes in zip(coded.codings, coded.codes, strict=True):
        sums = np.array([np.bincount(codes, each, coding.size) for each in (weight, *weighted)])
        if not coding.labels:
            before = np.cumsum(sums[0]) - sums[0] / 2
            third = np.where(
                np.arange(coding.size) > len(coding.edges), 3, 3 * before // coded.size
            )
            sums = sums @ (third[:, None] == np.arange(4))
        sums = sums[:, sums[0] > 0]
        freedom = max((sums.shape[1] - 1) * len(weighted), 1)
        scores.append((np.sum(sums[1:] ** 2 / sums[0]) / noise - freedom) / np.sqrt(freedom))
    return sorted(np.argsort(scores)[-_MOST_COLUMNS:].tolist())


def _trimmed(model: Ensemble) -> Ensemble:
    """Without the codings that it does not use, so that a policy asks for no more than it needs."""
    split = {(s.column, s.threshold is None) for tree in model.trees for s in tree.splits}
    used = {place for term in model.terms for place in term.inputs}
    used |= {p for p, c in enumerate(model.codings) if (c.column, bool(c.labels)) in split}
    places = {old: new for new, old in enumerate(sorted(used))}
    terms = (Term(tuple(places[old] for old in term.inputs), term.tables) for term in model.terms)
    return replace(model, codings=tuple(model.codings[old] for old in places), terms=tuple(terms))
