"""`simulate` for a Gymnasium environment: collect a log, or score a policy."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from armor.domains.gym import Environment
from armor.errors import InputError
from armor.kernel.arrays import run_sums
from armor.policies.read import read_policy
from armor.report.charts import Chart, Interval
from armor.report.result import Result
from armor.report.text import figure, grid, group, text
from armor.tables.write import write_table

if TYPE_CHECKING:
    from rich.console import RenderableType

_EPISODES = 100


@dataclass(frozen=True, kw_only=True, repr=False)
class Trial(Result):
    _leading = ("domain", "episodes", "value")

    domain: str
    episodes: int
    steps: int
    value: float  # the mean undiscounted return
    standard_error: float | None
    files: tuple[str, ...]
    command: str | None  # improves on the log, if one was written

    def __rich__(self) -> RenderableType:
        size = f"{self.episodes:,} episodes and {self.steps:,} steps of {self.domain}"
        rows = [
            ("Mean return", figure(self.value)),
            ("Standard error", figure(self.standard_error)),
        ]
        return group(
            text(f"Wrote {size} to {self.files[0]}." if self.files else f"Ran {size}."), grid(rows)
        )

    def _chart(self) -> Chart:
        error = 2 * (self.standard_error or 0)
        mean = Interval(self.domain, self.value, self.value - error, self.value + error)
        return Chart.of([mean], None, "mean return, give or take two standard errors")


def trial(
    name: str, out: str | Path | None, episodes: int | None, seed: int, policy: Any, noise: float
) -> Trial:
    episodes = _EPISODES if episodes is None else episodes
    if episodes < 1 or seed < 0:
        raise InputError("--episodes or --seed is too low.", "Give 1 or more, and 0 or more.")
    if not 0 <= noise <= 1:
        raise InputError(f"--noise is {noise}.", "Give a share from 0 to 1, like 0.2.")
    world = Environment(name)
    log = world.run(None if policy is None else read_policy(policy), episodes, noise, seed)
    starts = np.flatnonzero(log["step"] == 0)
    returns = run_sums(log["reward"], np.append(starts, len(log["step"])))
    words = ["armor", "improve", str(out), "--search", "neural"]
    for option, stem in (("--state", "obs"), ("--next-state", "next_obs"), ("--action", "action")):
        words += [option, stem if stem in log else f"{stem}_*"]
    if out:
        write_table(out, log)
    return Trial(
        domain=name,
        episodes=episodes,
        steps=len(log["step"]),
        value=float(returns.mean()),
        standard_error=float(returns.std(ddof=1) / episodes**0.5) if episodes > 1 else None,
        files=(str(out),) if out else (),
        command=shlex.join(words + ["--continuous"] * world.continuous) if out else None,
    )
