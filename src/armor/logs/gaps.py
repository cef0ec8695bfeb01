"""What a log leaves unknown of a return. Each gap counts against the claim being tested."""

from dataclasses import replace

import numpy as np

from armor.kernel.arrays import Bools, Floats, run_sums
from armor.logs.log import Log
from armor.logs.question import Question


def unfinished(log: Log, question: Question) -> Bools | None:
    """Episodes that were cut off with steps still to come. A cut at the horizon is an end."""
    if log.truncated is None or log.one_step:
        return None
    cut = log.truncated & (log.lengths != question.horizon)
    return cut if cut.any() else None


def unknown_rewards(log: Log) -> Bools | None:
    """Steps whose reward is missing. On a lone step, a mark says that it is still to come."""
    if not log.one_step or log.truncated is None or log.next_state is not None:
        return log.gaps
    return log.truncated if log.gaps is None else log.truncated | log.gaps


def return_limits(log: Log, question: Question, gaps: Bools) -> tuple[Floats, Floats]:
    """The least and the greatest return that each episode could have had."""
    discounts, (low, high) = question.discounts(log), question.required_limits(log)
    known = run_sums(np.where(gaps, 0, log.reward) * discounts, log.offsets)
    share = run_sums(gaps * discounts, log.offsets)
    least, most = (
        np.where(share > 0, np.clip(known + share * end, low, high), known)
        for end in question.reward_limits(log) or (-1e300, 1e300)
    )
    return least, most


def resolved(log: Log, question: Question, at_worst: Bools | bool = True) -> Log:
    """The log with each unknown return at its least where `at_worst`, and else at its greatest.

    All of a return then stands on its last step: whether an early reward goes missing may depend
    on later actions, so no forecast may see it.
    """
    if (gaps := unknown_rewards(log)) is None:
        return log
    returns, last = np.where(at_worst, *return_limits(log, question, gaps)), log.offsets[1:] - 1
    reward = np.zeros(log.steps)
    reward[last] = returns / np.maximum(question.discounts(log)[last], 1e-200)
    return replace(log, reward=reward, gaps=None, truncated=None if log.one_step else log.truncated)


def without_gaps(log: Log) -> Log:
    """For a test that cannot resolve gaps."""
    if log.gaps is not None and log.gaps.any():
        cure = "Leave out --markov, or give --missing-reward the number that an empty cell means."
        raise log.error(
            int(log.gaps.argmax()), log.reward_column, "A model cannot resolve this gap.", cure
        )
    return replace(log, gaps=None, settings={**log.settings, "missing_reward": None})


def gaps_by_action(log: Log) -> dict[str, float]:
    """The share of each action's steps whose reward is missing, if any is."""
    if log.gaps is None or not log.gaps.any() or not log.actions:
        return {}
    steps = np.bincount(log.action)
    shares = np.bincount(log.action, log.gaps) / np.maximum(steps, 1)
    return {"+".join(log.actions[k]): float(shares[k]) for k in np.flatnonzero(steps)}


def listed(shares: dict[str, float]) -> str:
    """The six largest."""
    largest = sorted(shares.items(), key=lambda item: -item[1])[:6]
    return ", ".join(f"{100 * share:.3g}% under {action}" for action, share in largest)
