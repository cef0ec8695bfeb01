"""A verdict from the neural search, on the terminal."""

from rich.console import Group

from armor.api.neural import NeuralVerdict
from armor.report import verdict as plain
from armor.report.text import bullets, figure, grid, section, text


def html(verdict: NeuralVerdict, *, whole: bool = False) -> str:
    from armor.report.neural_page import page

    return page(verdict, whole=whole)


def terminal(verdict: NeuralVerdict) -> Group:
    if verdict.adopted:
        return plain.terminal(verdict)
    estimates = verdict.estimates
    rows = [("Baseline", figure(estimates.baseline)), ("Candidate", figure(estimates.candidate))]
    title = (
        f"The candidate is uncertified. Estimates of {verdict.outcome}, discounted at "
        f"{estimates.gamma:g}"
    )
    if verdict.tested:
        return Group(plain.terminal(verdict), section(title, grid(rows)))
    return Group(
        text("KEEP your policy", "bold yellow"),
        text(verdict.reason),
        section(title, grid(rows)),
        section("Notes", bullets(verdict.assumptions)),
    )
