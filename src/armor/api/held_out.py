"""Every choice is made on a first part of the log's units, and tested on the rest alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from armor.api.method import Method
from armor.inference import wording
from armor.inference.finding import Candidate, Finding
from armor.inference.goal import Outcome
from armor.inference.ladder import Judge, climb
from armor.inference.registry import chosen_test
from armor.logs.log import Log
from armor.logs.shards import Sharded, Shards
from armor.logs.split import Split, Units
from armor.search.choose import propose
from armor.search.constants import constants
from armor.search.explore import exploring
from armor.search.registry import named_search, suitable
from armor.search.task import Task

TRAIN_SHARE = 0.4
_MARKOV_TRAIN_SHARE = 0.5  # that test needs fewer episodes


def held_out(
    log: Log,
    outcomes: Sequence[Outcome],
    method: Method,
    candidate: Candidate | None,
    sharded: Sharded | None = None,
) -> tuple[list[Finding], list[str]]:
    """Findings whose bounds hold together, and what they assume."""
    for outcome in outcomes:
        outcome.checked(log)
    aim = outcomes[0].aim
    test = chosen_test(log, method.test, markov=method.markov, approximate=method.approximate)
    judging = partial(Judge.panel, test, outcomes)
    units = replace(sharded, head=log) if sharded else Units.of(log, aim.question.seed)
    delta, findings = aim.question.delta, []

    def set_up(split: Split) -> tuple[Task, list[Judge], Log | Shards]:
        train, rest, more = split
        judges = judging(train, train.episodes / (train.episodes + (more.episodes if more else 0)))
        task = Task(train, aim.baseline, aim.question, rest.episodes, judges[0].test, more=more)
        return task, judges, rest

    # Policies fixed in advance need only a pilot, which also settles how δ is shared.
    if candidate or not (method.search or method.test or method.markov):
        task, judges, rest = set_up(units.pilot_split())
        fixed = [candidate] if candidate else constants(task)
        share = delta if candidate else delta / 2 if fixed else 0
        for rung in exploring(fixed, task, method.explore):
            findings += climb([rung], judges, rest, share / len(fixed))
        delta -= share

    if not candidate:
        name, search = named_search(method.search) if method.search else ("", None)
        usual = _MARKOV_TRAIN_SHARE if method.markov else TRAIN_SHARE
        share = method.train_share or getattr(search, "train_share", usual)
        task, judges, rest = set_up(units.split_at(share))
        rungs = propose(task, {name: search} if search else suitable(task), judges, judging)
        findings += climb(exploring(rungs, task, method.explore), judges, rest, delta)

    assumed = dict.fromkeys(line for judge in judges for line in judge.test.assumptions())
    return findings, [*assumed, *wording.of_a_split(log)]
