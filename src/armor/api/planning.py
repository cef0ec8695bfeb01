"""How many episodes the next experiment needs, and which policy should log them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from armor.api.pilot import from_a_pilot
from armor.api.sizing import Planning
from armor.errors import InputError
from armor.inference.power import Precision
from armor.kernel.arrays import Floats
from armor.logs.design import settle
from armor.logs.keywords import LogLike, PolicyLike, ReadingKeywords
from armor.logs.log import Log
from armor.logs.options import Reading
from armor.logs.policy import as_policy
from armor.logs.question import Question
from armor.logs.read import read_log
from armor.options import keywords, split_options
from armor.policies.table import everywhere
from armor.report.experiment import Experiment
from armor.search.allocation import Contrast, at_least
from armor.tables.labels import in_order, label_of, name_list

_MOST_ACTIONS = 1000
_WITHOUT_A_PILOT = ("delta", "return_range", "reward_range", "seed")


def plan(
    pilot: LogLike = None,
    *,
    base_rate: float | None = None,
    effect: float | None = None,
    actions: str | Sequence[Any] | None = None,
    spread: float | None = None,
    candidate: PolicyLike = None,
    baseline: PolicyLike = None,
    margin: float = 0.0,
    power: float = 0.8,
    floor: float | None = None,
    delta: float = 0.05,
    return_range: tuple[float, float] | None = None,
    reward_range: tuple[float, float] | None = None,
    horizon: int | None = None,
    gamma: float = 1.0,
    price: str | Mapping[Any, float] | None = None,
    max_price: float | None = None,
    cap: float | None = None,
    seed: int = 0,
    learner: Any = None,
    **reading: Unpack[ReadingKeywords],
) -> Experiment:
    """How many episodes `improve` will need to adopt with chance `power`, and how to log them.

    Give a `base_rate` and an `effect`, to try `actions` against the first of them. Or give a
    `pilot` log, to test the `candidate`, or the best policy found in it, against the `baseline`.
    A pilot with `actions` and an `effect` supplies only the base rate and the spread.
    Further keywords say how to read the pilot, as for `read_log`.

    >>> experiment = plan(base_rate=0.04, effect=0.01, actions=["none", "email", "call"])
    >>> experiment.episodes, round(experiment.shares["none"], 2)
    (23000, 0.39)
    """
    names: Any = actions  # a list serves as well as the command's text
    planning = Planning(
        base_rate=base_rate,
        effect=effect,
        actions=names,
        spread=spread,
        candidate=candidate,
        baseline=baseline,
        margin=margin,
        power=power,
        floor=floor,
    )
    ranges = {"return_range": return_range, "reward_range": reward_range}
    money = {"price": price, "max_price": max_price, "cap": cap}
    options = {**reading, **ranges, **money, "delta": delta, "horizon": horizon, "gamma": gamma}
    question, own = split_options(options | {"seed": seed, "learner": learner}, Question, Reading)
    if price is not None and (pilot is None or actions is not None):
        problem = "--price applies to a pilot's own actions."
        raise InputError(problem, "Give what the new action costs beyond today's as --margin.")
    if pilot is None:
        for part in own, question:
            for name, value in vars(part).items():
                if name not in _WITHOUT_A_PILOT and value != getattr(type(part), name):
                    problem = f"--{name.replace('_', '-')} describes a pilot log."
                    raise InputError(problem, "Give one, or leave it out.")
        return _from_a_rate(planning, question, None)
    planning.refuse("is read from the pilot", "base_rate", "spread")
    log = settle(read_log(pilot, **keywords(own)), question)
    if log.weight is not None:
        cure = "Leave it out, and give a pilot that is drawn as the new log will be."
        raise InputError("Sizes cannot be planned with --weight.", cure)
    question.check(log)
    return (from_a_pilot if actions is None else _from_a_rate)(planning, question, log)


def _from_a_rate(planning: Planning, question: Question, log: Any) -> Experiment:
    """One action has the effect, and each of the others is tested at an equal share of δ."""
    planning.refuse("needs a pilot log, and no --actions", "candidate", "baseline")
    rate, spread, effect = planning.base_rate, planning.spread, planning.effect
    low, high = question.return_range or question.reward_range or (0.0, 1.0)
    names = planning.actions if isinstance(planning.actions, str | list | tuple) else ()
    keys = [(label_of(name),) for name in name_list(names)]
    keys = [("control",), ("treatment",)] if planning.actions is None else keys
    if not 2 <= len(in_order(keys)) == len(keys) <= _MOST_ACTIONS:
        cure = f"Name from 2 to {_MOST_ACTIONS:,}, with today's first: none,email,call."
        raise InputError(f"--actions is {planning.actions!r}.", cure)
    if log:
        rate, spread = _rate_in(log, question, keys[0])
        low, high = sorted(
            end * (-1 if log.is_cost else 1) for end in question.required_limits(log)
        )
        effect = effect and abs(effect) * (-1 if log.is_cost else 1)
    if rate is None or effect is None:
        cure = "Give --base-rate and --effect; or a pilot log, with --effect if you name --actions."
        raise InputError("There is nothing to plan from.", cure)
    contrast = _arms(rate, effect, spread, (low, high), len(keys))
    rivals, floor = len(keys) - 1, planning.floor_among(len(keys))

    # Any new action may be the one with the effect, and today's stands in every comparison.
    need = np.sqrt([[rivals * contrast.square[0, 0], *[contrast.square[0, 1]] * rivals]])

    def precision(table: Floats) -> Precision:
        return contrast.precision(table, high - low, question.delta / rivals)

    table, columns = at_least(need, floor), log.action_columns if log else ("action",)
    return planning.sized(
        abs(effect),
        precision(table),
        unfloored=precision(at_least(need, 0)),
        usual=precision(np.full_like(table, 1 / len(keys))),
        delta=question.delta,
        outcome=log.reward_column if log else None,
        is_cost=effect < 0,
        baseline_value=rate,
        shares=dict(zip((key[0] for key in keys), table[0].tolist(), strict=True)),
        floor=floor,
        moved=contrast.moved(table),
        logging_policy=everywhere(columns, dict(zip(keys, table[0].tolist(), strict=True))),
        baseline=everywhere(columns, {keys[0]: 1.0}),
    )


def _rate_in(log: Log, question: Question, key: tuple[str, ...]) -> tuple[float, float]:
    """The mean and the standard deviation of the outcome under today's action."""
    if not log.one_step or log.max_cluster_size or len(log.action_columns) > 1 or not log.actions:
        cure = "Leave out --actions, to plan by the pilot's own logging policy."
        raise InputError("--actions needs independent rows with one column of actions.", cure)
    own = log.choices(as_policy(log, f"always:{key[0]}")).over(log.actions)[0, log.action] > 0
    outcomes = question.returns(log)[own if log.gaps is None else own & ~log.gaps]
    if len(outcomes) < 2 or np.ptp(outcomes) == 0:
        cure = "Name today's action first, or give --base-rate in place of the pilot."
        raise InputError(f"The pilot shows no varying outcomes of {key[0]!r}.", cure)
    return float(outcomes.mean()) * (-1 if log.is_cost else 1), float(outcomes.std())


def _arms(
    rate: float, effect: float, spread: float | None, ends: tuple[float, float], count: int
) -> Contrast:
    """Today's action against the second. A variance grows with the most that its mean allows."""
    (low, high), shift = ends, np.eye(count)[1] * effect
    if not (low < rate < high and low <= rate + effect <= high):
        raise InputError(
            f"A base rate of {rate:g} and an effect of {effect:g} do not fit within {low:g} to "
            f"{high:g}.",
            "Give rates as shares, like 0.04; for another kind of outcome, add --return-range.",
        )
    means = (rate + shift - low) / (high - low)
    most = means * (1 - means)
    part = 1.0 if spread is None else (spread / (high - low)) ** 2 / most[0]
    if not (0 < part <= 1.01 and (spread or 1) > 0):
        largest = (high - low) * most[0] ** 0.5
        raise InputError(f"--spread is {spread}.", f"Give a number above 0, up to {largest:.3g}.")
    means = means if effect > 0 else 1 - means
    residual = means - means.mean()
    return Contrast(
        share=np.ones(1),
        forecast=means.mean(keepdims=True),
        candidate=np.eye(count)[[1]],
        baseline=np.eye(count)[[0]],
        residual=residual[None],
        square=(part * most + residual**2)[None],
    )
