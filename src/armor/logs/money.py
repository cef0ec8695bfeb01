"""--cap and --price: from the reward as logged to the one that is judged."""

from dataclasses import replace
from math import inf, isfinite

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, run_accumulate, run_previous, run_sums
from armor.logs.episodes import Episodes
from armor.logs.log import Log, Money
from armor.logs.prices import Prices
from armor.logs.question import Question
from armor.tables.labels import folded

Limits = tuple[float, float]


def netted(log: Log, question: Question) -> Log:
    """The log with its returns capped and then net of price, and with the ranges that follow."""
    if log.money or (question.price is None and question.cap is None):
        return log
    sign, prices = -1.0 if log.is_cost else 1.0, Prices.of(question.price)
    # Amounts are as the user declares them: costs are positive.
    amounts, spend, most = sign * log.reward, None, None
    returns, rewards = _as_declared(question.return_limits(log), sign), question.reward_range
    done = []
    if (cap := question.cap) is not None:
        if returns and cap <= returns[0]:
            problem = f"--cap is {cap:g}, and no return lies below {returns[0]:g}."
            raise InputError(problem, "Give a cap above the least return.")
        amounts, rewards = _capped(amounts, log, question, cap), None
        returns = returns and (returns[0], min(returns[1], cap))
        done.append(f"capped at {cap:g}")
    if question.price is not None:
        spend = _spend(log, question, prices)
        most = _most_spend(log, question, prices, returns)
        _check_spend(log, question, spend, most)
        amounts = amounts - sign * spend
        returns = _widened(returns, most, sign)
        rewards = _widened(rewards, prices.highest if prices else most, sign)
        done.append("plus price" if log.is_cost else "net of price")
    words = f"{log.reward_column}, {' and '.join(done)}"
    money = Money(words, returns, rewards, prices, most)
    reward = sign * amounts + 0.0
    return replace(log, reward=reward, gross=log.reward, spend=spend, money=money)


def checked_net(log: Log, question: Question, *, markov: bool) -> Log:
    """`netted`, with the checks and notes that need the whole log's actions."""
    if question.cap is not None and markov:
        problem = "A capped return depends on earlier rewards, which a Markov state leaves out."
        raise InputError(problem, "Leave out --cap or --markov.")
    if prices := Prices.of(question.price):
        prices.check(log.actions, "--price")
    if not (money := (log := netted(log, question)).money):
        return log
    notes = [f"The outcome is {money.words}."]
    if prices and not prices.over(log.actions).all():
        notes.append("An action without a --price is free.")
    if money.most_spend is not None and not (prices and question.steps(log)):
        notes.append(f"No episode spends more than {money.most_spend:g}, under any policy.")
    return log.noting(*notes)


def check_value_range(question: Question, value_range: Limits | None) -> None:
    if question.price is not None and value_range:
        problem = "--value-range does not say how much is still to be spent."
        raise InputError(problem, "With --price, give --reward-range in its place.")


def _as_declared(limits: Limits | None, sign: float) -> Limits | None:
    return limits if limits is None or sign > 0 else (-limits[1], -limits[0])


def _widened(limits: Limits | None, price: float | None, sign: float) -> Limits | None:
    if limits is None or price is None:
        return None
    return (limits[0] - price, limits[1]) if sign > 0 else (limits[0], limits[1] + price)


def _capped(amounts: Floats, log: Log, question: Question, cap: float) -> Floats:
    """Each step keeps what it adds to the capped running total, so none depends on later ones."""
    if log.steps == log.episodes:
        return np.minimum(amounts, cap)
    discounts = np.maximum(question.discounts(log), 1e-200)
    total = run_accumulate(np.add, amounts * discounts, log.offsets)
    before = run_previous(total, log.offsets, -inf)
    kept = np.minimum(total, cap) - np.where(log.step > 0, np.minimum(before, cap), 0)
    return np.where(np.maximum(total, before) > cap, kept / discounts, amounts)


def _spend(log: Log, question: Question, prices: Prices | None) -> Floats:
    if prices:
        return prices.over(log.actions)[log.action]
    column = str(question.price)
    read = (*log.state.names, *(log.adjust.names if log.adjust else ()), log.reward_column)
    if folded(column) in map(folded, read):
        problem = "What a step spent cannot also be its reward, or be known before its action."
        cure = "Give --price a column of its own, or each action's price, like call=2."
        raise InputError(problem, cure, file=log.source.name, column=column)
    spend = log.numbers(column)
    Episodes(log.source, log.origin, log.offsets).refuse(
        ~((spend >= 0) & (spend < 1e100)),
        column,
        "The price is missing, negative or infinite.",
        "Give what the step spent, and 0 if it was free.",
    )
    return spend


def _most_spend(
    log: Log, question: Question, prices: Prices | None, returns: Limits | None
) -> float | None:
    """In an episode, discounted. Failing all else, as much as its return could vary."""
    listed = prices.highest * question.discounted_steps(log) if prices and prices.highest else inf
    most = min(listed, question.max_price or inf)
    return most if isfinite(most) else returns and returns[1] - returns[0]


def _check_spend(log: Log, question: Question, spend: Floats, most: float | None) -> None:
    totals = run_sums(spend * question.discounts(log), log.offsets)
    if most is not None and (over := totals > most * (1 + 1e-9)).any():
        raise log.error(
            log.offsets[over.argmax() + 1] - 1,
            question.price_column,
            f"This episode spends {totals[over.argmax()]:g}, and the bound allows for {most:g}.",
            "Give --max-price the most that any episode could spend.",
        )
