"""Do the declared propensities agree with how often each action was taken?

Each test is a Chernoff or betting bound, and together they wrongly refuse under one log in ten
thousand. Evidence is divided by the cluster size, which Hölder's inequality allows
however the episodes of a cluster depend on each other.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import log as ln

import numpy as np

from armor.errors import DesignError, InputError
from armor.kernel.arrays import Bools, Floats, Ints, pair_up, run_previous
from armor.logs.leaks import binned
from armor.logs.log import Log
from armor.logs.logger_guess import repeating_columns
from armor.logs.periods import PERIODS, WEEKDAYS, Periods
from armor.logs.population import representative
from armor.policies.base import availability
from armor.tables.ids import joint_ranks
from armor.tables.labels import describe
from armor.tables.spellings import rounding_of

_RISK = 1e-8  # for each kind of test; the room below 1e-6 covers counts that are themselves random
_RISK_OVER_TIME = 1e-5  # higher, since each stretch holds less evidence
_TOLERANCE = 0.02  # a relative error this small is not plain disagreement
_LOCAL_DEPENDENCE = 4  # within one state, allow for small clusters that nobody declared
_STAKES = 0.5 ** np.arange(1, 18)
_GLIMPSE = 10_000  # steps that show whether propensities repeat at all
_CURE = (
    "Give the probability of the action that was taken. If it depended on other columns, add them "
    "to --state or --available; if it is not known, say --propensity ''."
)


@dataclass(frozen=True, eq=False)
class _Claim:
    """The chance of each action in each cell, and each step's cell."""

    cell: Ints
    table: Floats
    columns: tuple[str, ...] = ()  # that tell the cells apart
    complete: bool = True  # or else a cell gives 0 to the actions not seen in it


def check_shares(log: Log) -> None:
    # Episodes may have been sampled by their actions or outcomes, which their weights undo.
    log, column = representative(log), log.settings.get("propensity")
    if log.logging_policy is not None and log.actions:
        choices = log.choices(log.logging_policy)
        claim = _Claim(choices.cell, choices.over(log.actions), log.logging_policy.columns)
        cure = "Give the probabilities with which actions were really chosen."
        _check_counts(log, claim, None, cure)
    elif column and log.actions:
        if len(log.actions) == 2:
            _check_counts(log, _implied_coin(log), column, _CURE)
        _check_weights(log, column)
        if table := _implied_table(log, log.state.names):
            _check_counts(log, table, column, _CURE)
    if log.min_propensity:
        _check_least_share(log, log.min_propensity)
    if log.propensity is not None and log.actions and (periods := Periods.of(log)):
        _check_over_time(log, periods)


def unrounded(log: Log, notes: list[str]) -> Log:
    """The log with rounding such as 0.33 for a third undone, where a state's sum reveals it."""
    assert log.propensity is not None
    rounding = rounding_of(log.propensity)
    if rounding < 1e-5:
        return log
    claim = _implied_table(log, ())
    if claim is None or claim.table.sum() > 1 + len(log.actions) * rounding:
        claim = _implied_table(log, log.state.names)
    if claim is None:
        return log
    totals, seen = claim.table.sum(axis=1), (claim.table > 0).sum(axis=1)
    gap, least = np.abs(totals - 1), np.where(claim.table > 0, claim.table, 1).min(axis=1)
    # A shortfall is not rounding if an action may have gone unseen.
    chances_to_show = np.where(seen == len(log.actions), log.steps, np.bincount(claim.cell)) * least
    all_seen = (chances_to_show > 14) & (gap < least / 2)
    rounded = (gap > 1e-5) & (gap < 0.999 * seen * rounding) & ((totals > 1) | all_seen)
    if not rounded.any():
        return log
    notes.append("The propensities were rounded, and were rescaled to sum to 1.")
    return replace(log, propensity=log.propensity / np.where(rounded, totals, 1)[claim.cell])


def _implied_table(log: Log, columns: tuple[str, ...]) -> _Claim | None:
    """The logging policy, if these columns and the action fix the propensity."""
    assert log.propensity is not None
    if len(np.unique(log.propensity[:_GLIMPSE])) > _GLIMPSE * 0.9:
        return None
    cell = np.zeros(log.steps, dtype=np.int64)
    if columns:
        repeats = len(repeating_columns(log)) == len(columns)
        cell = joint_ranks(log.state) if repeats else np.arange(log.steps)
    if fine := (np.bincount(cell) == 1).sum() > log.steps / 2:  # too fine to compare within
        columns = (log.available,) if log.available else ()
        cell = log.state.groups(columns)[0]
    if (cells := int(cell.max()) + 1) * len(log.actions) > max(10 * log.steps, 10**6):
        return None
    table, pair = np.zeros((cells, len(log.actions))), cell * len(log.actions) + log.action
    table.put(pair, log.propensity)
    # In a short log of a nearly greedy logger, the rare, other propensities may not have shown.
    unexplored = 0 < (1 - log.propensity).sum() < 20 and table.sum(axis=1).max() > 1.05
    deterministic = fine and log.propensity.min() == 1
    if unexplored or deterministic or (table.take(pair) != log.propensity).any():
        return None
    return _Claim(cell, table, columns, complete=False)


def _implied_coin(log: Log) -> _Claim:
    """With two actions, each propensity gives the other's too."""
    assert log.propensity is not None
    second = np.where(log.action == 1, log.propensity, 1 - log.propensity).mean()
    return _Claim(np.zeros(log.steps, dtype=np.int64), np.array([[1 - second, second]]))


def _check_counts(log: Log, claim: _Claim, column: str | None, cure: str) -> None:
    visits = np.bincount(claim.cell, minlength=len(claim.table))
    pooled = (visits @ claim.table / log.steps)[None]
    taken = np.bincount(log.action, minlength=len(log.actions))[None]
    evidence = _divergence(taken / log.steps, pooled) * log.steps / (log.max_cluster_size or 1)
    if not claim.complete:
        evidence[taken / log.steps > pooled] = 0
    if evidence.max() > ln(2 * evidence.size / _RISK):
        action = int(evidence.argmax())
        shares = taken[0, action] / log.steps, pooled[0, action]
        raise _disagreement(log, np.full(log.steps, True), action, *shares, "", column, cure)

    busy = np.flatnonzero(visits >= 10)
    if len(busy) == 0:
        return
    counts = np.bincount(claim.cell * len(log.actions) + log.action, minlength=claim.table.size)
    seen = counts.reshape(claim.table.shape)[busy] / visits[busy, None]
    draws = visits[busy, None] / max(log.max_cluster_size or 1, _LOCAL_DEPENDENCE)
    evidence = _divergence(seen, claim.table[busy]) * draws
    if evidence.max() > ln(2 * evidence.size / _RISK):
        place, action = divmod(int(evidence.argmax()), len(log.actions))
        within = claim.cell == busy[place]
        state = log.rows(claim.columns).take(within.argmax()[None]).groups(claim.columns)[1][0]
        where = f" where {describe(claim.columns, state)}" if claim.columns else ""
        shares = seen[place, action], claim.table[busy[place], action]
        raise _disagreement(log, within, action, *shares, where, column, cure)


def _divergence(seen: Floats, declared: Floats) -> Floats:
    """Bernoulli KL from the share seen to the nearest chance within tolerance of the declared."""
    room = _TOLERANCE * np.minimum(declared, 1 - declared)
    chance = np.clip(np.clip(seen, declared - room, declared + room), 1e-12, 1 - 1e-12)
    sides = ((seen, chance), (1 - seen, 1 - chance))
    return np.add(*(share * np.log(np.maximum(share, 1e-300) / own) for share, own in sides))


def _check_weights(log: Log, column: str) -> None:
    evidence = excess_evidence(log, np.zeros(log.steps, dtype=np.int64), 1)[0]
    if evidence.max() > ln(evidence.size * len(_STAKES) / _RISK):
        worst = int(evidence.argmax())
        taken, everywhere = log.action == worst, np.full(log.steps, True)
        shares = taken.mean(), _implied_share(log, taken)
        raise _disagreement(log, everywhere, worst, *shares, "", column, _CURE)


def _implied_share(log: Log, taken: Bools) -> float:
    assert log.propensity is not None
    return float(1 / np.mean(1 / log.propensity[taken]))


def excess_evidence(log: Log, group: Ints, groups: int) -> Floats:
    """For any action, in any group fixed before it, the mean of (taken / propensity) is at most 1.

    This is the best log wealth from bets that it is more, for groups × actions.
    """
    assert log.propensity is not None
    rounding = 0 if log.logging_policy else rounding_of(log.propensity)
    weights = (1 / (log.propensity + rounding + 1e-30) / (1 + _TOLERANCE)).astype(np.float32)
    levels = weights.view(np.int32).astype(np.int64) >> 14  # cut to 9 bits, so that equals pool
    cell, size = group * len(log.actions) + log.action, groups * len(log.actions)
    pool, own, level = pair_up(cell, levels - levels.min(), int(np.ptp(levels)) + 1)
    weight = ((level + levels.min()) << 14).astype(np.int32).view(np.float32).astype(np.float64)
    counts, taken = np.bincount(pool), np.bincount(cell, minlength=size).reshape(groups, -1)
    wealth = [
        np.bincount(own, counts * np.log1p(stake * (weight - 1)), size).reshape(groups, -1)
        + (taken.sum(axis=1, keepdims=True) - taken) * np.log1p(-stake)
        for stake in _STAKES
    ]
    return np.max(wealth, axis=0) / (log.max_cluster_size or 1)


def _check_over_time(log: Log, periods: Periods) -> None:
    assert log.when is not None
    groupings = periods.groups(log.when)
    period = groupings.pop("period")[0]
    coarse = [("period", (period * count // PERIODS, count)) for count in (8, 2)]
    for kind, (group, count) in (*coarse, *groupings.items()):
        evidence = excess_evidence(log, group := group[log.episode], count)
        if evidence.max() > ln(evidence.size * len(_STAKES) / _RISK_OVER_TIME):
            worst, action = divmod(int(evidence.argmax()), len(log.actions))
            taken, sizes = log.action == action, np.bincount(group, minlength=count)
            names = WEEKDAYS if kind == "weekday" else np.arange(count) + (kind == "period")
            shares = np.bincount(group, taken, count) / np.maximum(sizes, 1)
            shown = ", ".join(f"{names[k]}: {shares[k]:.0%}" for k in np.flatnonzero(sizes))
            declared = _implied_share(log, taken & (group == worst))
            raise DesignError(
                f"The share of the action {'+'.join(log.actions[action])!r} changes over time, and "
                f"in {kind} {names[worst]} its propensities imply {declared:.0%}. By {kind}, it is "
                f"{shown}.",
                "Give each row the chance that held at its own time, or keep one stretch with "
                "--where. If one draw served a whole stretch, name the stretches with --cluster.",
                file=log.source.name,
                column=log.settings.get("propensity"),
            )


def check_rewards_come_after(log: Log) -> None:
    """A reward that a later action moved shows in that action's share."""
    earlier = run_previous(log.reward, log.offsets, 0)
    if log.propensity is None or not log.actions or not earlier.any():
        return
    group = np.where(log.step == 0, 0, 1 + (earlier > earlier[log.step > 0].mean()))
    evidence = excess_evidence(log, group, 3)[1:]
    if evidence.max() > ln(evidence.size * len(_STAKES) / _RISK_OVER_TIME):
        action = "+".join(log.actions[evidence.argmax() % len(log.actions)])
        raise DesignError(
            f"How often {action!r} is taken depends on the reward of the step before, beyond what "
            "the propensities say. That reward seems to have been recorded later.",
            "Put an outcome of the whole episode on its last row, and 0 on the others.",
            file=log.source.name,
            column=log.reward_column,
        )


def _check_least_share(log: Log, least: float) -> None:
    """Overall, and where any one state column has any one value."""
    opened = np.ones((1, len(log.actions)), dtype=bool)
    listing = np.zeros(log.steps, dtype=np.int64)
    if log.available:
        listing, opened = availability(log.state, log.available, log.actions)
    for name in (None, *log.state.names):
        value = binned(log.state.columns[name]) if name else np.zeros(log.steps, dtype=np.int64)
        cell, _, own = pair_up(value, listing, len(opened))
        visits = np.bincount(cell)[:, None]
        counts = np.bincount(cell * len(log.actions) + log.action, None, opened[own].size)
        seen = np.minimum(counts.reshape(len(own), -1) / visits, least)
        evidence = _divergence(seen, np.full_like(seen, least)) * visits * opened[own]
        limit = ln(evidence.size * (1 + len(log.state.names)) / _RISK_OVER_TIME)
        if evidence.max() / (log.max_cluster_size or 1) > limit:
            place, action = divmod(int(evidence.argmax()), len(log.actions))
            raise log.error(
                int(np.argmax(cell == place)),
                name,
                f"In {visits[place, 0]:,} rows like this, {'+'.join(log.actions[action])!r} has a "
                f"share of {seen[place, action]:.2%}, below the --min-propensity of {least:.2g}.",
                "Lower that, or list the actions that were open with --available.",
            )


def _disagreement(
    log: Log,
    within: Bools,
    action: int,
    share: float,
    declared: float,
    where: str,
    column: str | None,
    cure: str,
) -> InputError:
    claim = "its propensities imply" if column else "the logging policy says"
    problem = (
        f"The action {'+'.join(log.actions[action])!r} was taken in {100 * share:.3g}% of "
        f"{within.sum():,} rows{where}, but {claim} {100 * declared:.3g}%."
    )
    if where:
        cure += " A state column that was recorded after the action has this effect too."
    step = int(np.argmax(within * (1 + (log.action == action))))
    return log.error(step, column or log.action_columns[0], problem, cure)
