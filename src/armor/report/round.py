"""A round on the terminal: its verdict, and the record so far."""

from rich.console import Group

from armor.api.rounds import Round
from armor.report import verdict
from armor.report.text import figure, grid, section

_ROUNDS_SHOWN = 10


def html(result: Round) -> str:
    return verdict.html(result.verdict)


def terminal(result: Round) -> Group:
    rows = (
        (
            str(entry.number),
            "adopt" if entry.adopted else "keep",
            figure(entry.gain, signed=True),
            figure(entry.lower_bound, signed=True),
            f"{entry.episodes:,}",
            figure(entry.delta),
        )
        for entry in result.history[-_ROUNDS_SHOWN:]
    )
    spent = figure(sum(entry.delta for entry in result.history))
    title = f"Round {result.number}: {spent} of the overall δ = {result.overall_delta:g} is spent"
    header = ("round", "verdict", "gain", "lower bound", "new episodes", "δ")
    return Group(verdict.terminal(result.verdict), section(title, grid(rows, header)))
