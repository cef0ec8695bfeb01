"""The demo on the terminal."""

from rich.console import Group

from armor.api.demo import Demo
from armor.report.text import figure, grid, section, text


def terminal(demo: Demo) -> Group:
    story = (
        f"A simulated shop showed {demo.verdict.episodes:,} returning visitors an article, a "
        "discount or a hard sell, at random, until they bought or left for good.\n"
    )
    values = {
        "The logging policy": demo.baseline_value,
        "The offer that sells most at once": demo.greedy_value,
        "The policy that ARMOR returned": demo.delivered_value,
        "The best possible policy": demo.best_value,
    }
    rows = (
        (name, figure(value), figure(value - demo.baseline_value, signed=True))
        for name, value in values.items()
    )
    truth = grid(rows, ("policy", "purchases per visitor", "gain"))
    return Group(text(story), demo.verdict, section("The truth, from the simulator", truth))
