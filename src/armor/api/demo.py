"""The whole story on a simulated shop, where the truth can be shown beside the verdict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from armor.api.improve import improve
from armor.domains.marketing import marketing
from armor.models.mdp import greedy
from armor.report.charts import Chart, Interval
from armor.report.result import Result, scalars
from armor.report.text import figure, grid, group, section, text
from armor.report.verdict import Verdict

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, kw_only=True, repr=False)
class Demo(Result):
    _leading = ("verdict", "delivered_value")

    verdict: Verdict
    baseline_value: float  # these values are exact
    greedy_value: float
    delivered_value: float
    best_value: float

    def __rich__(self) -> RenderableType:
        story = (
            f"A simulated shop showed {self.verdict.episodes:,} returning visitors an article, a "
            "discount or a hard sell, at random, until they bought or left for good.\n"
        )
        values = {
            "The logging policy": self.baseline_value,
            "The offer that sells most at once": self.greedy_value,
            "The policy that ARMOR returned": self.delivered_value,
            "The best possible policy": self.best_value,
        }
        rows = (
            (name, figure(value), figure(value - self.baseline_value, signed=True))
            for name, value in values.items()
        )
        truth = grid(rows, ("policy", "purchases per visitor", "gain"))
        return group(text(story), self.verdict, section("The truth, from the simulator", truth))

    def _chart(self) -> Chart:
        values = [Interval(name.replace("_", " "), value) for name, value in scalars(self).items()]
        return Chart.of(values, self.baseline_value, "purchases per visitor")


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
