"""Logs whose truth is known."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from armor.domains.domain import Domain
from armor.domains.registry import named_domain
from armor.errors import InputError
from armor.policies.base import Policy
from armor.policies.read import read_policy, write_policy_table
from armor.result import Result
from armor.tables.write import write_table


@dataclass(frozen=True, kw_only=True)
class Simulation(Result):
    view = "simulation"

    domain: str
    episodes: int
    steps: int
    value: float  # exact, of the policy that acted
    best_value: float
    files: tuple[str, ...]
    command: str  # improves on this log


def simulate(
    domain: str | Domain,
    out: str | Path | None = None,
    *,
    episodes: int = 10_000,
    seed: int = 0,
    policy: Any = None,
    tables: str | Path | None = None,
) -> Simulation:
    """Write a log to `out` and its logging policy beside it; without `out`, print the log."""
    world = domain if isinstance(domain, Domain) else named_domain(domain, tables)
    acting = None if policy is None else _fitting(read_policy(policy), world)
    log = world.simulate(episodes, seed, policy=acting)
    write_table(out, {name: log.source.column(name) for name in log.source.names})

    words = ["armor", "improve", str(out or "LOG"), "--state", ",".join(log.state.names)]
    files = []
    if out:
        beside = Path(out).with_name(Path(out).name.split(".")[0] + "-logging-policy.csv")
        write_policy_table(beside, log.logger)
        files, words = [str(out), str(beside)], [*words, "--logging-policy", str(beside)]
    if log.max_cluster_size:
        words += ["--max-cluster-size", str(log.max_cluster_size)]
    for name, value in world.declared.items():
        if (name, value) != ("gamma", 1):
            values = value if isinstance(value, tuple) else (value,)
            words += [f"--{name.replace('_', '-')}", *(f"{number:g}" for number in values)]
    return Simulation(
        domain=world.name,
        episodes=episodes,
        steps=log.steps,
        value=world.value(acting),
        best_value=world.best_value,
        files=tuple(files),
        command=shlex.join(words),
    )


def _fitting(policy: Policy, world: Domain) -> Policy:
    known = set(policy.columns) <= set(world.observed.names)
    if not known or world.table(policy).sum(axis=1).min() < 1 - 1e-6:
        raise InputError(
            f"The policy does not fit the {world.name} domain.",
            f"It may look at {', '.join(world.observed.names)}, "
            f"and must choose among {', '.join(world.actions)}.",
        )
    return policy
