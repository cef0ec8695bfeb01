"""Which of the four tests a log allows, as far as the log itself can tell."""

from dataclasses import dataclass

import numpy as np

from armor.logs.log import Log
from armor.logs.question import Question
from armor.models.encoding import states_repeat


@dataclass(frozen=True, kw_only=True)
class Allowance:
    options: str  # that choose the test; none for the default
    guarantee: str
    assumes: str
    allowed: bool
    why_not: str | None
    needs: list[str]  # options that the user has yet to give


def allowances(log: Log, question: Question) -> list[Allowance]:
    ranged = [] if question.return_limits(log) else ["--return-range LO HI"]
    early_rewards = (
        log.reward.astype(bool).sum() > log.reward[log.offsets[1:] - 1].astype(bool).sum()
    )
    valued = (
        ["--reward-range LO HI with --horizon"]
        if early_rewards and not question.reward_range
        else ranged
    )
    continuous = "actions are continuous" if log.continuous_action is not None else None
    unknown = "it needs --propensity or --logging-policy" if log.propensity is None else None
    fine = not states_repeat(log)
    cut = (
        log.truncated is not None
        and log.next_state is None
        and (log.lengths[log.truncated] < log.lengths.max()).any()
    )
    tabular = continuous or (
        "states seldom repeat"
        if fine
        else "episodes are cut off, with no --next-state"
        if cut
        else None
    )
    clustered = "episodes come in clusters" if log.max_cluster_size else None
    few = "there are too few episodes" if log.episodes < 100 else None
    ends = log.truncated is None or np.all(log.lengths[log.truncated] == question.steps(log))
    modelled = continuous or (None if ends else "episodes are cut off") if fine else tabular
    markov = "Markov states and no hidden confounder"
    rows = [
        ("", "finite-sample", "true propensities", continuous or unknown, ranged),
        ("--markov", "finite-sample", markov, tabular or clustered, valued),
        (
            "--approximate",
            "approximate",
            "no hidden confounder" if unknown else "true propensities",
            continuous or few,
            [],
        ),
        ("--markov --approximate", "approximate", markov, modelled or few, []),
    ]
    return [
        Allowance(
            options=options,
            guarantee=guarantee,
            assumes=assumes,
            allowed=not why,
            why_not=why,
            needs=[] if why else needs,
        )
        for options, guarantee, assumes, why, needs in rows
    ]
