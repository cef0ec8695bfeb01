"""What the neural search adds to `improve`: clones, estimates, and a verdict without a test."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from math import inf

from armor.api.held_out import TRAIN_SHARE
from armor.api.method import Method
from armor.estimators.weights import is_testable
from armor.inference.claim import Claim
from armor.inference.finding import Candidate, Finding
from armor.logs.log import Log
from armor.logs.question import Question
from armor.logs.split import Units
from armor.models.neural import fitted_values
from armor.policies.base import Policy
from armor.policies.file import can_save
from armor.report.neural import Estimates, NeuralVerdict
from armor.report.verdict import Verdict
from armor.search.neural import Neural
from armor.search.neural.demonstrations import read_demonstrations
from armor.search.neural.learned import Learned
from armor.search.task import Proposal, Task

_ESTIMATES = "The estimates by fitted Q evaluation assume Markov states, and carry no guarantee."
_CLONED = "The baseline is a network that imitates {}, and may act differently."
_APART = "The demonstrations were not chosen from this log."
_FITTING_SHARE = 0.3  # steps of fitted Q evaluation, for each step of training


@dataclass(eq=False)
class NeuralSearch:
    """A search like any other, which also remembers its last training."""

    __name__ = "neural"

    settings: Neural
    demonstrations: Log | None = None
    learned: Learned = field(init=False)

    def __call__(self, task: Task) -> Sequence[Proposal]:
        self.learned = self.settings.train(task, self.demonstrations)
        return self.learned.proposals

    def clone(self, log: Log, method: Method, question: Question) -> tuple[Policy, str, list[str]]:
        """The baseline, its name, and what it assumes. It sees no episode that a test will use."""
        splits = not (method.certifies or obstacle(log, log.logger, method, question))
        share, seed = method.train_share or TRAIN_SHARE, question.seed
        seen = Units.of(log, seed).split(share).train if splits else log
        source = method.baseline
        if not (isinstance(source, Log) or (source := str(source).partition(":")[2])):
            imitated = _CLONED.format("the policy that made this log")
            return self.settings.clone(seen, seed=seed), "a clone of the log", [imitated]
        shown = self.demonstrations = read_demonstrations(source, log, test_follows=splits)
        clone, name = self.settings.clone(shown, seed=seed, beside=seen), shown.source.name
        return clone, f"a clone of {name}", [_CLONED.format(name), *[_APART] * splits]

    def untested(self, log: Log, claim: Claim, why: str) -> Finding:
        """Trains on the whole log, since nothing needs holding out."""
        self(Task(log, claim.baseline, claim.question))
        candidate = Candidate("neural", self.learned.policy)
        return Finding(
            candidate=candidate, gain=0.0, lower_bound=-inf, delta=0.0, episodes=0, caveat=why
        )

    def described(self, verdict: Verdict, log: Log, seed: int, *, tested: bool) -> NeuralVerdict:
        """With the estimates and curves, and on keep the uncertified candidate."""
        learned, sign = self.learned, -1 if log.is_cost else 1
        steps = max(round(_FITTING_SHARE * min(self.settings.sizes.steps, 100_000)), 300)
        new, old = fitted_values(
            log, learned.policy, learned.reference, gamma=learned.gamma, steps=steps, seed=seed
        )
        estimates = Estimates(gamma=learned.gamma, candidate=sign * new, baseline=sign * old)
        parts = {part.name: getattr(verdict, part.name) for part in fields(verdict)}
        parts["assumptions"] += (_ESTIMATES,)
        if not tested:
            finding = replace(verdict.finding, gain=new - old)
            parts |= {"finding": finding, "findings": (finding,), "gain": finding.gain}
            parts["candidate_value"] = None
        if not can_save(verdict.baseline):  # the network does without it
            parts["policy"] = replace(verdict.policy, baseline=None)
        if not verdict.adopted:
            remark = (
                "UNCERTIFIED: no test has shown that this policy is as good as the baseline. "
                f"Fitted Q evaluation at γ = {learned.gamma:g} estimates its {log.reward_column} "
                f"at {estimates.candidate:.4g}, and the baseline's at {estimates.baseline:.4g}."
            )
            parts["uncertified"] = replace(learned.policy, remark=remark)
        return NeuralVerdict(**parts, tested=tested, estimates=estimates, curves=learned.curves)


def obstacle(log: Log, baseline: Policy, method: Method, question: Question) -> str:
    """Why the test that was asked for does not apply to this log, if it does not."""
    if method.markov or method.approximate:
        return ""
    if log.propensity is None:
        other = ", or --approximate if no confounder is hidden" if log.actions else ""
        return f"a test needs --propensity{other}"
    if question.return_limits(log) is None:
        return "a test needs --return-range, or --reward-range with --horizon"
    return (
        "" if is_testable(log, baseline) else "a test needs a baseline whose actions have a density"
    )
