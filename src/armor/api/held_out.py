"""Planning: every choice is made on a first part of the log's units, and tested on the rest."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from armor.api.method import Method
from armor.errors import InputError
from armor.inference import wording
from armor.inference.accounts import accounted, groups_shares
from armor.inference.claim import Claim
from armor.inference.confounding import confounded
from armor.inference.evidence import MakeTest
from armor.inference.finding import Candidate, Finding, Share
from armor.inference.plan import FixedSequence, Plan, run
from armor.inference.registry import chosen_test
from armor.inference.tuning import FittedTest, fit_tests
from armor.inference.vetoes import vetted
from armor.logs.log import Log
from armor.logs.provenance import check_unseen
from armor.logs.shards import Sharded, Shards
from armor.logs.split import Split, Units, pilot_units
from armor.search.cautious import cautious
from armor.search.constants import constants, delta_share, suffice
from armor.search.explore import exploring
from armor.search.mixtures import mixtures
from armor.search.registry import named_search, suitable, train_share
from armor.search.steering import affordable, steered
from armor.search.task import Task
from armor.tables.labels import folded

TRAIN_SHARE = 0.4
_MARKOV_TRAIN_SHARE = 0.5  # that test needs fewer episodes


def held_out(
    log: Log,
    claims: Sequence[Claim],
    method: Method,
    candidate: Candidate | None,
    sharded: Sharded | None = None,
) -> tuple[list[Finding], list[str]]:
    """Findings whose bounds hold together, and what they assume."""
    for claim in claims:
        claim.check(log)
    question = claims[0].question
    units = replace(sharded, head=log) if sharded else Units.of(log, question.seed)
    make = chosen_test(log, method.test, markov=method.markov, approximate=method.approximate)
    planner = Planner(log, units, claims, method, make := confounded(make, method.confounding))
    sequences = planner.given(candidate) if candidate else planner.searched()
    plan = Plan(question.delta, sequences, planner.others)
    tests = (each.test for sequence in plan.sequences for each in sequence.tests[::-1])
    assumed = dict.fromkeys(line for test in tests for line in test.assumptions())
    findings = accounted(plan, vetted(plan, run(plan), log, claims[0].required), make)
    return findings, [*assumed, *wording.of_a_split(log), *wording.of_unfinished(log, question)]


@dataclass(frozen=True, eq=False)
class Planner:
    log: Log
    units: Units | Sharded
    claims: Sequence[Claim]  # the reward's first
    method: Method
    make: MakeTest

    @property
    def others(self) -> list[Share]:
        return groups_shares(self.claims[0], self.log.episodes)

    @property
    def delta(self) -> float:
        """For all its sequences."""
        return self.claims[0].question.delta - sum(share.delta for share in self.others)

    def given(self, candidate: Candidate) -> list[FixedSequence]:
        check_unseen(self.log, candidate.policy)
        columns = [*self._columns, *candidate.policy.columns]
        task, tests, rest = self._set_up(self.units.split(0, pilot_units(self.log), columns))
        candidates = [candidate] if self.method.markov else mixtures(candidate, task)
        return [self._sequence(candidates, task, tests, rest, self.delta)]

    def searched(self) -> list[FixedSequence]:
        method, delta, sequences = self.method, self.delta, []
        usual = _MARKOV_TRAIN_SHARE if method.markov else TRAIN_SHARE
        # Constant policies need only a pilot, which also settles how δ is shared.
        if self.log.actions and not (method.search or method.test or method.markov):
            task, tests, _ = self._set_up(self.units.pilot(self._columns))
            fixed, usual = affordable(constants(task), tests), train_share(task, usual)
            alone = len(self.claims) == 1 and suffice(fixed, task)
            share = delta if alone else delta * delta_share(task) if fixed else 0
            if fixed:
                rest, each = self.units.split(0, 0, self._columns).rest, share / len(fixed)
                sequences = [self._sequence([one], task, tests, rest, each) for one in fixed]
            if alone:
                return sequences
            delta -= share
        name, search = named_search(method.search) if method.search else ("", None)
        share = method.train_share or getattr(search, "train_share", usual)
        users_own = callable(method.search)
        split = self.units.split(share, 0, self._every_column if users_own else self._columns)
        # Further shards lie on disk beside the test's.
        task, tests, rest = self._set_up(split._replace(more=None) if users_own else split)
        fit = partial(fit_tests, self.make, [c for c in self.claims if c.kind == "guardrail"])
        searches = {name: search} if search else suitable(task)
        if not users_own:
            searches = {k: cautious(own, method.confounding) for k, own in searches.items()}
        candidates = steered(task, searches, tests, fit, method.explore)
        return [*sequences, self._sequence(candidates, task, tests, rest, delta)]

    def _set_up(self, split: Split) -> tuple[Task, list[FittedTest], Log | Shards]:
        (train, rest, more), claim = split, self.claims[0]
        more = more if train.gaps is None else None
        seen = train.episodes / (train.episodes + (more.episodes if more else 0))
        tests = fit_tests(self.make, self.claims, train, seen)
        name = self.method.test if isinstance(self.method.test, str) else None
        task = Task(
            tests[0].train,
            claim.baseline,
            claim.question,
            rest.episodes,
            claim,
            more=more,
            test_name=name,
            markov=self.method.markov,
        )
        return task, tests, rest

    def _sequence(
        self,
        candidates: Sequence[Candidate],
        task: Task,
        tests: Sequence[FittedTest],
        rest: Log | Shards,
        delta: float,
    ) -> FixedSequence:
        return FixedSequence.of(
            exploring(candidates, task, self.method.explore), tests, rest, delta
        )

    @property
    def _columns(self) -> list[str]:
        return [name for claim in self.claims for name in claim.columns]

    @property
    def _every_column(self) -> list[str]:
        names, source = self._columns, self.log.source
        hidden = {*map(folded, self.log.adjust.names)} if self.log.adjust else set()
        for name in (name for name in source.names if name and folded(name) not in hidden):
            with suppress(InputError):
                source.column(name)
                names.append(name)
        return names
