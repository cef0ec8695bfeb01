"""`improve` with the neural search. It ends with a verdict even where no test applies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from math import inf
from typing import Any

from armor.api.held_out import TRAIN_SHARE, held_out
from armor.api.markov import markov_findings
from armor.api.method import Method
from armor.api.neural_baseline import Baseline
from armor.errors import InputError
from armor.inference import wording
from armor.inference.certificate import Markov
from armor.inference.decide import decide
from armor.inference.finding import Candidate, Finding
from armor.inference.goal import Goal
from armor.inference.verdict import Verdict
from armor.logs.log import Log
from armor.logs.question import Question
from armor.models.neural import fitted_values
from armor.policies.base import Policy
from armor.policies.function import Called
from armor.search.neural import Neural
from armor.search.neural.learned import Learned
from armor.search.task import Proposal, Task

_ESTIMATES = "The estimates by fitted Q evaluation assume Markov states, and carry no guarantee."
_FITTING_SHARE = 0.3  # steps of fitted Q evaluation, for each step of training


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """Discounted values by neural fitted Q evaluation, in the log's units. No test uses them."""

    gamma: float
    candidate: float
    baseline: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NeuralVerdict(Verdict):
    """If `tested` is false, `gain` is the difference of the `estimates`, and there is no bound."""

    view = "neural"

    tested: bool
    estimates: Estimates
    curves: dict[str, list[float]]


def improve_neurally(
    log: Log,
    question: Question,
    method: Method,
    goal: Goal,
    markov: Markov,
    settings: Neural,
    record_with: Callable[[Policy | None], Mapping[str, Any]],
) -> NeuralVerdict:
    if method.explore and log.continuous_action is not None:
        raise InputError("--explore needs discrete actions.", "Leave it out.")
    obstacle = _obstacle(log, question, method)
    split = not (obstacle or method.certifies)
    share = (method.train_share or TRAIN_SHARE) if split else None
    baseline = Baseline.of(log, method, settings, question.seed, share)
    log, obstacle = log.with_actions(baseline.policy.keys), obstacle or baseline.obstacle(log)
    outcomes, trainings = goal.outcomes(log, baseline.policy, question), list[Learned]()

    def neural(task: Task) -> Sequence[Proposal]:
        trainings.append(settings.train(task, baseline.demonstrations))
        return trainings[-1].proposals

    searching = replace(method, search=neural, train_share=share)  # type: ignore[arg-type]
    if obstacle:
        neural(Task(log, baseline.policy, question))
    elif method.certifies:
        findings, assumptions = markov_findings(log, outcomes, searching, None, markov)
    else:
        findings, assumptions = held_out(log, outcomes, searching, None)

    learned, sign = trainings[-1], -1 if log.is_cost else 1
    steps = max(round(_FITTING_SHARE * min(settings.sizes.steps, 100_000)), 300)
    new, old = fitted_values(
        log, learned.policy, learned.reference, gamma=learned.gamma, steps=steps, seed=question.seed
    )
    estimates = Estimates(gamma=learned.gamma, candidate=sign * new, baseline=sign * old)
    if obstacle:
        untested = Finding(
            candidate=Candidate("neural", learned.policy),
            gain=new - old,
            lower_bound=-inf,
            delta=0.0,
            episodes=0,
            caveat=obstacle,
        )
        findings, assumptions = [untested], []

    savable = None if isinstance(baseline.policy, Called) else baseline.policy
    verdict = decide(
        log,
        outcomes[0].aim,
        findings,
        guarantee="approximate" if method.approximate else "finite-sample",
        assumptions=[
            *assumptions,
            *baseline.assumptions,
            _ESTIMATES,
            *wording.of_the_run(log, method.baseline),
        ],
        baseline_name=baseline.name,
        record=record_with(savable),
    )
    parts = {part.name: getattr(verdict, part.name) for part in fields(verdict)}
    if savable is None:
        parts["policy"] = replace(verdict.policy, baseline=None)
    remark = (
        "UNCERTIFIED: no test has shown that this policy is as good as the baseline. Fitted Q "
        f"evaluation at γ = {learned.gamma:g} estimates its {log.reward_column} at "
        f"{estimates.candidate:.4g}, and the baseline's at {estimates.baseline:.4g}."
    )
    if not verdict.adopted:
        parts["uncertified"] = replace(learned.policy, remark=remark)
    return NeuralVerdict(**parts, tested=not obstacle, estimates=estimates, curves=learned.curves)


def _obstacle(log: Log, question: Question, method: Method) -> str:
    """Why the test that was asked for does not apply to this log, if it does not."""
    continuous = log.continuous_action is not None
    if continuous and (method.markov or method.approximate or method.test):
        problem = "Continuous actions have only the default test."
        raise InputError(problem, "Leave out --markov, --approximate and --test.")
    if method.markov or method.approximate:
        return ""
    if log.propensity is None:
        other = "" if continuous else ", or --approximate if no confounder is hidden"
        return f"a test needs --propensity{other}"
    if question.return_limits(log) is None:
        return "a test needs --return-range, or --reward-range with --horizon"
    return ""
