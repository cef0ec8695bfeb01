"""An exploration floor. It is added before the test, so what is deployed is what was tested."""

from collections.abc import Sequence

from armor.errors import InputError
from armor.inference.finding import Candidate
from armor.policies.table import everywhere
from armor.search.task import Task


def exploring(candidates: Sequence[Candidate], task: Task, share: float) -> Sequence[Candidate]:
    if share == 0:
        return candidates
    if not task.log.actions:
        raise InputError("--explore needs discrete actions.", "Leave it out.")
    log, floor = task.log, dict.fromkeys(task.known_actions, share / len(task.known_actions))
    return [
        Candidate(
            f"{candidate.name}, exploring {share:.3g} of the time",
            everywhere(
                log.action_columns, floor, fallback=candidate.policy, available=log.available
            ),
        )
        for candidate in candidates
    ]
