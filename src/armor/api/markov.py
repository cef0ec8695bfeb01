"""ARMOR's certificate holds for all policies at once, so the whole log both chooses and tests."""

from collections.abc import Sequence
from dataclasses import replace

from armor.api.method import Method
from armor.errors import InputError
from armor.inference.certificate import ASSUMPTIONS, ROW_ASSUMPTION, Markov, certify
from armor.inference.finding import Candidate, Finding, Guarded
from armor.inference.goal import Outcome
from armor.logs.log import Log
from armor.search.explore import exploring
from armor.search.registry import named_search
from armor.search.task import Task, proposals_of

_GUARDRAILS = "What is assumed of the reward holds for each guardrail too."


def markov_findings(
    log: Log, outcomes: Sequence[Outcome], method: Method, given: Candidate | None, markov: Markov
) -> tuple[list[Finding], list[str]]:
    """Findings whose bounds hold together, and what they assume."""
    aim = outcomes[0].aim
    if aim.benchmark is not None:
        raise InputError(
            "The certificate compares with a baseline, not with a fixed value.",
            "Use --margin or --tolerated-loss, or add --approximate.",
        )

    def certificate(outcome: Outcome, candidate: Candidate | None) -> Finding:
        return certify(
            outcome.view(log),
            aim.baseline,
            outcome.aim.question,
            delta=aim.question.delta / len(outcomes),
            candidate=candidate,
            required=outcome.aim.required,
            markov=markov if outcome.column is None else None,
            fitted_baseline=method.fits_baseline,
        )

    def guarded(finding: Finding) -> Finding:
        guardrails = []
        for outcome in outcomes[1:]:
            own, required = certificate(outcome, finding.candidate), outcome.aim.required
            guardrails.append(
                Guarded(
                    column=str(outcome.column),
                    gain=own.gain,
                    lower_bound=own.lower_bound,
                    required=required,
                )
            )
        return replace(finding, guardrails=tuple(guardrails))

    task = Task(log, aim.baseline, aim.question)
    if method.search:
        name, search = named_search(method.search)
        candidates = [Candidate(name, proposal.policy) for proposal in proposals_of(search, task)]
    elif given or method.explore:
        candidates = [given or certificate(outcomes[0], None).candidate]
    else:
        candidates = []
    explorers = exploring(candidates, task, method.explore)
    findings = [certificate(outcomes[0], candidate) for candidate in explorers]
    findings = findings or [certificate(outcomes[0], None)]
    rows = log.one_step and log.next_state is not None
    assumed = [*ASSUMPTIONS, *[ROW_ASSUMPTION] * rows, *[_GUARDRAILS] * (len(outcomes) > 1)]
    return list(map(guarded, findings)), assumed
