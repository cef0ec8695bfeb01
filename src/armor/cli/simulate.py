from pathlib import Path
from typing import Any

from armor.api.simulate import simulate
from armor.cli.console import show, showing_progress
from armor.domains.gym import is_environment
from armor.errors import InputError


def run(
    domain: str,
    /,
    *,
    out: Path | None = None,
    episodes: int | None = None,
    seed: int = 0,
    policy: str | None = None,
    holdout: float = 0.0,
    noise: float = 0.0,
    tables: Path | None = None,
    json: bool = False,
) -> None:
    """Write a log whose truth is known.

    Parameters
    ----------
    domain
        marketing, icu-sepsis, gridworld or another (a wrong name lists them all); or a Gymnasium
        id, such as CartPole-v1.
    out
        A .csv or .parquet file. NAME-logging-policy.csv goes beside it. By default, print the log.
    episodes
        How many episodes to simulate. By default 10,000, or 100 in Gymnasium.
    seed
        Logs from different seeds are independent, and share no episode ids.
    policy
        The policy that acts, in place of the domain's own logger.
    holdout
        Keep this share of episodes on the policy's baseline, as `armor apply` does.
    noise
        In Gymnasium: the share of random actions, or for continuous ones a spread in half ranges.
    tables
        The path of ICU-Sepsis's dynamics.npz, if the 'sepsis' extra is not installed.
    json
        Print the exact values as JSON, and nothing else.
    """
    prints_log = not (out or is_environment(domain))
    if json and prints_log:
        raise InputError("The log and the JSON would both be printed.", "Add --out FILE.")
    with showing_progress():
        acting: dict[str, Any] = {"policy": policy, "holdout": holdout, "noise": noise}
        result = simulate(domain, out, episodes=episodes, seed=seed, tables=tables, **acting)
    if not prints_log:
        show(result, json, f"Next: {result.command}" if out else "")
