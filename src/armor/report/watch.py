"""The monitor's answer on the terminal."""

from rich.console import Group

from armor.api.monitor import Watch
from armor.report.text import bullets, figure, grid, section, text

_STYLES = {"better": "bold green", "worse": "bold red", "not yet known": "bold yellow"}


def terminal(watch: Watch) -> Group:
    sentence = (
        f"The log does not yet tell the policy from {watch.baseline_name}."
        if watch.status == "not yet known"
        else f"The policy is {watch.status} than {watch.baseline_name}."
    )
    between = (
        f"{figure(watch.lower_bound, signed=True)} to {figure(watch.upper_bound, signed=True)}"
    )
    figures = [
        (
            "Saving" if watch.is_cost else "Gain",
            figure(watch.gain, signed=True),
            f"{watch.outcome} per episode, over {watch.episodes:,} episodes",
        ),
        ("Bounds", between, f"δ = {watch.delta:g}, however often you look"),
    ]
    return Group(
        text(watch.status.upper(), _STYLES[watch.status]),
        text(sentence),
        "",
        grid(figures),
        *([section("Notes", bullets(watch.notes))] if watch.notes else []),
        section("This assumes that", bullets(watch.assumptions)),
    )
