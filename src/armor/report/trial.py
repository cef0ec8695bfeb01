"""Episodes of a Gymnasium environment, on the terminal."""

from rich.console import Group

from armor.api.gym import Trial
from armor.report.text import figure, grid, text


def terminal(trial: Trial) -> Group:
    size = f"{trial.episodes:,} episodes and {trial.steps:,} steps of {trial.domain}"
    rows = [("Mean return", figure(trial.value)), ("Standard error", figure(trial.standard_error))]
    return Group(
        text(f"Wrote {size} to {trial.files[0]}." if trial.files else f"Ran {size}."), grid(rows)
    )
