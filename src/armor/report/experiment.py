"""The plan of an experiment."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from armor.atomic import DRAFTS, replacing_together
from armor.errors import InputError
from armor.policies.base import Policy
from armor.policies.file import can_save
from armor.policies.read import write_policy_table
from armor.report.charts import Chart, Interval
from armor.report.result import Result
from armor.report.text import bullets, figure, grid, group, percent, rough, section, text
from armor.result import NOT_JSON

if TYPE_CHECKING:
    from rich.console import RenderableType

FILES = ("logging-policy.npz", "plan.json", "logging-policy.csv", "baseline.npz", "candidate.npz")
_ACTIONS_SHOWN = 8


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Experiment(Result):
    """The size and the logging policy of the next experiment. Its figures are predictions."""

    _leading = ("episodes", "power", "effect")

    episodes: int
    power: float
    delta: float
    effect: float  # the gain that was planned for; a saving, for costs
    effect_error: float | None = None  # its standard error, if it is the pilot's estimate
    margin: float
    sizes: Mapping[float, int]  # the episodes for other powers
    outcome: str | None
    is_cost: bool
    baseline_value: float | None

    # None where the pilot's own logger is to run on.
    logging_policy: Policy | None = field(default=None, metadata=NOT_JSON)
    shares: Mapping[str, float] = field(default_factory=dict)  # its mean chance of each action
    floor: float | None = None
    moved: float | None = None  # its share of decisions that are not the baseline's
    gain_meanwhile: float | None = None  # its own gain per episode, as the pilot estimates it
    episodes_without_floor: int | None = None
    usual_episodes: int | None = None  # under the pilot's logger, or else with equal shares

    candidate: Policy | None = field(default=None, metadata=NOT_JSON)  # None for each action
    baseline: Policy | None = field(default=None, metadata=NOT_JSON)  # None for the logger

    def save(self, folder: str | PathLike[str]) -> None:
        """Write plan.json, and the policies as logging-policy.npz, baseline.npz, candidate.npz."""
        folder = Path(folder)
        ours = any((folder / sign).exists() for sign in (DRAFTS, "plan.json"))
        for path in (folder / name for name in FILES if not ours and (folder / name).exists()):
            problem = "This file is not from an earlier plan, and would be replaced."
            raise InputError(problem, "Choose another folder for --out.", file=str(path))
        if not all(map(can_save, self._policies.values())):
            problem = "The plan's policies hold code of your own, which no file can."
            raise InputError(problem, "Run its `logging_policy` from Python.")
        with replacing_together(folder, FILES) as drafts:
            (drafts / "plan.json").write_text(json.dumps(self.to_dict(), indent=2) + "\n", "utf-8")
            for name, policy in self._policies.items():
                policy.save(drafts / f"{name}.npz")
            if self.logging_policy:
                write_policy_table(drafts / "logging-policy.csv", self.logging_policy)

    def next_steps(self, folder: Path) -> str:
        """The commands that run and judge the experiment that was saved there."""
        paths = {name: shlex.quote(str(folder / f"{name}.npz")) for name in self._policies}
        options = "".join(f" --{name} {path}" for name, path in paths.items())
        options += f" --margin {self.margin:g}" * bool(self.margin)
        options += f" --delta {self.delta:g}" * (self.delta != 0.05)
        judge = f"Judge it, once, with your columns and range added: armor improve LOG{options}"
        if not self.logging_policy:
            return judge
        return f"Run it: armor apply {paths['logging-policy']} ROWS\n{judge}"

    @property
    def _policies(self) -> dict[str, Policy]:
        policies = self.logging_policy, self.baseline, self.candidate
        named = zip(("logging-policy", "baseline", "candidate"), policies, strict=True)
        return {name: policy for name, policy in named if policy}

    def __rich__(self) -> RenderableType:
        word, value = "saving" if self.is_cost else "gain", self.baseline_value
        lift = (
            f" ({percent(self.effect / value)} of today's {figure(value)})"
            if value and value > 0
            else ""
        )
        shown = f"that it is above {self.margin:g}" if self.margin else "it"
        who = "the candidate's" if self.candidate else "one action's"
        sentence = (
            f"If {who} {word} is {figure(self.effect)}{lift}, they have a chance of "
            f"{percent(self.power)} to show {shown}, at δ = {self.delta:g}."
        )
        sizes = [[percent(power) for power in self.sizes], [f"{n:,}" for n in self.sizes.values()]]
        return group(
            text(f"Log about {self.episodes:,} episodes", "bold green"),
            text(sentence),
            "",
            grid([["Power", *sizes[0]], ["Episodes", *sizes[1]]]),
            section("The logging policy", bullets(self._logging())),
            section("This assumes that", bullets(self._assumptions())),
        )

    def _logging(self) -> list[str]:
        if self.floor is None or self.moved is None:
            return [
                "Keep the pilot's. Another is worked out only for independent one-step rows with "
                "discrete actions, and a baseline whose chances are known."
            ]
        shares = [f"{name} {percent(share)}" for name, share in self.shares.items()]
        more = ", and others" * (len(shares) > _ACTIONS_SHOWN)
        lines = [f"It chooses {', '.join(shares[:_ACTIONS_SHOWN])}{more}."]
        if self.usual_episodes and self.usual_episodes > self.episodes:
            usual = "The pilot's own logger" if self.candidate else "Equal shares"
            lines.append(f"{usual} would need about {self.usual_episodes:,} episodes.")
        if self.floor:
            extra = self.episodes - (self.episodes_without_floor or self.episodes)
            cost = f"about {extra:,} of the episodes" if extra > 0 else "next to no episodes"
            lines.append(
                f"Each action keeps a chance of {percent(self.floor)} or more, so that the log can "
                f"answer other questions too. That costs {cost}."
            )
        departs = f"It departs from the baseline in {percent(self.moved)} of decisions."
        unit = f" in {self.outcome}" if self.outcome else ""
        if self.gain_meanwhile is None:
            loss = rough(self.moved * self.effect * self.episodes)
            risk = f"Were the new actions worse by the effect, it would lose {loss}{unit} in all."
        else:
            total = self.gain_meanwhile * self.episodes
            way = "lose" if total < 0 else "save" if self.is_cost else "gain"
            risk = (
                f"By the pilot's estimates, it will {way} about {rough(abs(total))}{unit} in all."
            )
        return [*lines, f"{departs} {risk}"]

    def _assumptions(self) -> list[str]:
        lines = ["The new episodes are as noisy as the pilot's."] if self.outcome else []
        if not self.candidate:
            lines.append(
                "Episodes are independent, and only the actions are compared. Looking for a rule "
                "by --state as well takes up to about half as many again."
            )
        if self.effect_error is not None:
            gap = self.effect - self.margin
            less = (
                f"were it that much less, about {(gap / (gap - self.effect_error)) ** 2:.2g} times "
                "the episodes would be needed"
                if gap > 1.15 * self.effect_error
                else "there may well be nothing to find"
            )
            lines.append(
                f"The pilot's estimate is right. Its standard error is {rough(self.effect_error)}; "
                f"{less}. --effect plans for a gain of your choice."
            )
        return lines

    def _rows(self) -> list[dict[str, Any]]:
        return [{"power": power, "episodes": size} for power, size in self.sizes.items()]

    def _chart(self) -> Chart:
        sizes = [Interval(f"power {percent(p)}", size) for p, size in self.sizes.items()]
        return Chart.of(sizes, 0.0, "episodes needed")
