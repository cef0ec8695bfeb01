"""Logs whose truth is known."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from armor.api.gym import Trial, trial
from armor.domains.domain import Domain
from armor.domains.gym import is_environment
from armor.domains.held_out import held_out_table
from armor.domains.registry import named_domain
from armor.errors import InputError
from armor.options import name_of
from armor.policies.base import Policy
from armor.policies.holdout import Holdout
from armor.policies.read import read_policy, write_policy_table
from armor.report.charts import Chart, Interval
from armor.report.inputs import check_output
from armor.report.result import Result
from armor.report.text import figure, grid, group, text
from armor.tables.write import write_table

if TYPE_CHECKING:
    from rich.console import RenderableType

_EPISODES = 10_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Simulation(Result):
    _leading = ("domain", "episodes", "value")

    domain: str
    episodes: int
    value: float  # exact, of the policy given, or else of the logger
    best_value: float
    files: tuple[str, ...]
    command: str  # the next one to run

    def __rich__(self) -> RenderableType:
        size = f"{self.episodes:,} episodes of {self.domain}"
        rows = [
            ("Exact value of the policy", figure(self.value)),
            ("Exact value of the best policy", figure(self.best_value)),
        ]
        return group(text(f"Wrote {size} to {' and '.join(self.files)}."), grid(rows))

    def _chart(self) -> Chart:
        values = [Interval("the policy", self.value), Interval("the best policy", self.best_value)]
        return Chart.of(values, None, "exact value")


def simulate(
    domain: str | Domain,
    out: str | Path | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    policy: Any = None,
    holdout: float = 0.0,
    noise: float = 0.0,
    tables: str | Path | None = None,
) -> Simulation | Trial:
    """Write a log to `out`, and its logging policy beside it if known. Without `out`, print.

    `domain` may be a Gymnasium id, which without `out` only scores the policy.
    """
    check_output(out, policy, tables)
    if is_environment(domain):
        if holdout:
            raise InputError("--holdout needs one of ARMOR's own domains.", "Leave it out.")
        return trial(str(domain), out, episodes, seed, policy, noise)
    if noise:
        raise InputError("--noise needs a Gymnasium environment.", "Leave it out.")
    episodes = _EPISODES if episodes is None else episodes
    world = domain if isinstance(domain, Domain) else named_domain(domain, tables)
    acting = None if policy is None else _fitting(read_policy(policy), world)
    files = [str(out)] if out else []
    options = ["--state", ",".join(world.observed.names), *_declared(world)]
    if holdout:
        if acting is None:
            raise InputError("There is no policy to hold episodes out from.", "Add --policy.")
        write_table(out, held_out_table(world, Holdout(acting, holdout), episodes, seed))
        words = ["monitor", *files, "--policy", name_of(policy, "POLICY"), *options]
    else:
        log = world.simulate(episodes, seed, policy=acting)
        write_table(out, {name: log.source.column(name) for name in log.source.names})
        words = ["improve", *files]
        if out and log.logging_policy:
            beside = Path(out).with_name(Path(out).name.split(".")[0] + "-logging-policy.csv")
            write_policy_table(beside, log.logging_policy)
            files, words = [*files, str(beside)], [*words, "--logging-policy", str(beside)]
        if log.max_cluster_size:
            words += ["--max-cluster-size", str(log.max_cluster_size)]
        words += options
    return Simulation(
        domain=world.name,
        episodes=episodes,
        value=world.value(acting),
        best_value=world.best_value,
        files=tuple(files),
        command=shlex.join(["armor", *words]),
    )


def _declared(world: Domain) -> list[str]:
    words = []
    for name, value in world.declared.items():
        if (name, value) != ("gamma", 1):
            values = value if isinstance(value, tuple) else (value,)
            words += [f"--{name.replace('_', '-')}", *(f"{number:g}" for number in values)]
    return words


def _fitting(policy: Policy, world: Domain) -> Policy:
    known = set(policy.columns) <= set(world.observed.names)
    if not known or world.table(policy).sum(axis=1).min() < 1 - 1e-6:
        raise InputError(
            f"The policy does not fit the {world.name} domain.",
            f"It may look at {', '.join(world.observed.names)}, "
            f"and must choose among {', '.join(world.actions)}.",
        )
    return policy
