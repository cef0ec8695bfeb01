"""What --markov needs of a log, and the order in which replay may read it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from armor.errors import InputError
from armor.inference.claim import Claim
from armor.inference.stationarity import Stationarity
from armor.kernel.arrays import Floats, mix
from armor.logs.log import Design, Log
from armor.models.counts import END
from armor.models.encoding import is_measurement
from armor.models.remaining import Limits, Remaining
from armor.models.tabular import Tabular
from armor.pessimism.experience import TooLargeError
from armor.pessimism.ranges import ranges_by_state
from armor.policies.base import DEFER
from armor.tables.ids import joint_ranks

_CHAINED = 0.9  # of the rows that move lead to the next row's state, if the file is one of time
_FEWEST_TO_JUDGE = 100  # steps
_MOSTLY = 0.5


@dataclass(frozen=True, eq=False)
class MarkovLog:
    checks: Stationarity
    replayable: Log | None  # with the design that replay needs, unless no order of it is safe

    @classmethod
    def of(cls, log: Log, claims: Sequence[Claim], value_range: Limits | None) -> MarkovLog:
        """Refuses a log that contradicts its declared ranges, or whose states do not repeat."""
        question = claims[0].question
        for claim in claims[1:]:
            claim.check(log)
        _check_states_repeat(log)
        seen = Tabular.numbering(log, question.horizon)
        remaining = Remaining.declared(log, question, value_range)
        with suppress(TooLargeError):
            ranges_by_state(log, seen, remaining)
        if log.episodes == 1 and not log.one_step and log.steps > 2:
            log = _as_rows(log)
            seen = Tabular.numbering(log, question.horizon)
        chained = seen.are_rows and _is_chained(seen, log.time)
        if chained and log.time is None:
            log = replace(log, time=np.arange(log.episodes, dtype=np.float64))
        checks = Stationarity(log, seen)
        changed = log.design.logger == "changed" or checks.logger_changed
        in_order = changed or seen.are_rows or log.design.in_time_order
        has_times = log.time is not None and np.ptp(log.time) > 0
        loose = seen.are_rows and not chained and _are_loose(seen, log.time)
        moving = changed and DEFER in claims[0].baseline.keys
        if log.episodes < 2 or (in_order and not has_times) or loose or moving:
            return cls(checks, None)
        if seen.are_rows:  # rows of one moment stay in the order of the file
            assert log.time is not None
            rank = np.argsort(np.argsort(log.time, kind="stable")).astype(np.float64)
            log = replace(log, time=rank, end_time=None)
        design = Design(logger="changed" if changed else "fixed", in_time_order=in_order)
        return cls(checks, replace(log, design=design))

    @property
    def why_not_replayable(self) -> tuple[str, str]:
        """The problem, and its cure."""
        if self.checks.log.design.logger == "changed" or self.checks.logger_changed:
            return (
                "The logger changes along the log, so it may have been learning.",
                "Give --time and a fixed --baseline. If the rows are merely sorted, shuffle them.",
            )
        if self.checks.seen.are_rows:
            return (
                "These rows do not follow one from another, so replay cannot read them.",
                "Name their episodes with --episode, or give one run in the order of time.",
            )
        return "The log has only one short episode.", "Log more."

    def obstacle(self, claim: Claim) -> InputError:
        """Why neither replay nor the certificate applies."""
        needs = "the baseline's and any candidate's chances in every state, as --baseline FILE"
        if claim.benchmark is not None:
            needs = "--margin or --tolerated-loss in place of a fixed value"
        problem, cure = self.why_not_replayable
        if self.replayable:
            problem, cure = "Replay needs a baseline that owes nothing to the log.", "Leave it out."
        cure += f" Or let the certificate judge, which needs {needs}."
        return InputError(problem, cure, file=self.checks.log.source.name)


def _check_states_repeat(log: Log) -> None:
    lone = np.sum(np.bincount(joint_ranks(log.state)) == 1)
    if log.steps >= _FEWEST_TO_JUDGE and lone > _MOSTLY * log.steps:
        raise InputError(
            f"--markov needs states that repeat, and {lone / log.steps:.0%} of these steps are "
            "alone in theirs.",
            "Use fewer state columns, or group their values into bands; or add --approximate.",
            file=log.source.name,
            column=next((name for name in log.state.names if is_measurement(log, name)), None),
        )


def _is_chained(seen: Tabular, time: Floats | None) -> bool:
    """Rows in any other order may be a shuffled run, whose rows are not independent."""
    order = slice(None) if time is None else np.argsort(time, kind="stable")
    state, following = seen.state[order], seen.following[order]
    moves = ((following >= 0) & (following != state))[:-1]
    joined = (following[:-1] == state[1:])[moves]
    return bool(moves.any() and joined.mean() >= _CHAINED)


def _are_loose(seen: Tabular, time: Floats | None) -> bool:
    """Whether the rows' order is in doubt, or else where a process that ends begins."""
    return time is None or len(np.unique(time)) < len(time) or bool(np.any(seen.following == END))


def _as_rows(log: Log) -> Log:
    """One long episode, but for its last step, as rows that each know their next state."""
    rows, later = np.arange(log.steps - 1), log.state.take(np.arange(1, log.steps))
    each = replace(
        log,
        offsets=np.arange(log.steps + 1),
        one_step=True,
        unit_id=mix(np.arange(log.steps, dtype=np.uint64)),
        time=np.arange(log.steps, dtype=np.float64),
        truncated=None,
        end_time=None,
        when=None,
        episode_id=None,
    )
    return replace(each.take(rows), next_state=later)
