from pathlib import Path

from armor.cli.console import console, print_json, showing_progress
from armor.errors import InputError
from armor.jobs.simulate import simulate


def run(
    domain: str,
    /,
    *,
    out: Path | None = None,
    episodes: int = 10_000,
    seed: int = 0,
    policy: str | None = None,
    holdout: float = 0.0,
    tables: Path | None = None,
    json: bool = False,
) -> None:
    """Write a log whose truth is known.

    Parameters
    ----------
    domain
        marketing, icu-sepsis, random-mdp, gridworld, or another; a wrong name lists them all.
    out
        A .csv or .parquet file. NAME-logging-policy.csv goes beside it. By default, print the log.
    episodes
        How many episodes to simulate.
    seed
        Logs from different seeds are independent, and share no episode ids.
    policy
        The policy that acts, in place of the domain's own logger.
    holdout
        Keep this share of episodes on the policy's baseline, as `armor apply` does.
    tables
        The path of ICU-Sepsis's dynamics.npz, if the 'sepsis' extra is not installed.
    json
        Print the exact values as JSON, and nothing else.
    """
    if json and not out:
        raise InputError("The log and the JSON would both be printed.", "Add --out FILE.")
    with showing_progress():
        result = simulate(
            domain, out, episodes=episodes, seed=seed, policy=policy, holdout=holdout, tables=tables
        )
    if json:
        print_json(result.to_dict())
    elif out:
        console().print(result)
        print(f"\nNext: {result.command}")
