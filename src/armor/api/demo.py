"""The whole story on a simulated shop, where the truth can be shown beside the verdict."""

from dataclasses import dataclass

from armor.api.improve import improve
from armor.domains.marketing import marketing
from armor.inference.verdict import Verdict
from armor.models.mdp import greedy
from armor.result import Result


@dataclass(frozen=True, kw_only=True)
class Demo(Result):
    view = "demo"

    verdict: Verdict
    baseline_value: float  # these values are exact
    greedy_value: float
    delivered_value: float
    best_value: float


def demo(episodes: int = 20_000, seed: int = 0) -> Demo:
    shop = marketing()
    verdict = improve(shop.simulate(episodes, seed), **shop.declared)
    return Demo(
        verdict=verdict,
        baseline_value=shop.value(),
        greedy_value=shop.mdp.value(greedy(shop.mdp.reward)),
        delivered_value=shop.value(verdict.policy),
        best_value=shop.best_value,
    )
