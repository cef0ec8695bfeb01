"""A simulated log on the terminal."""

from rich.console import Group

from armor.api.simulate import Simulation
from armor.report.text import figure, grid, text


def terminal(simulation: Simulation) -> Group:
    size = f"{simulation.episodes:,} episodes of {simulation.domain}"
    rows = [
        ("Exact value of the policy", figure(simulation.value)),
        ("Exact value of the best policy", figure(simulation.best_value)),
    ]
    return Group(text(f"Wrote {size} to {' and '.join(simulation.files)}."), grid(rows))
