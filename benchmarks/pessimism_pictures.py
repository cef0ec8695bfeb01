"""Draws the pictures of docs/armor.md."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from armor import pessimism as ps
from armor.domains.random_mdp import random_mdp
from benchmarks.pessimism import six_arms

FOLDER = Path(__file__).parent.parent / "docs" / "img"


def concepts():
    pay, chosen = six_arms()
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    views = {
        "absolute pessimism": ("Return", pay),
        "relative pessimism": ("Return − the baseline's", pay - pay[:, :1]),
        "minimax regret": ("Return − the model's best", pay - pay.max(axis=1, keepdims=True)),
    }
    for axes, (name, (measure, values)) in zip(figure.subplots(1, 3), views.items(), strict=True):
        arms = np.arange(values.shape[1])
        axes.axvspan(chosen[name] - 0.4, chosen[name] + 0.4, color="#fde9b5")
        axes.vlines(arms, values.min(axis=0), values.max(axis=0), color="lightgrey")
        for model, (row, marker) in enumerate(zip(values, "os^", strict=True)):
            axes.plot(arms, row, marker, label=f"model {model}")
        axes.set(title=f"{name.capitalize()}: arm {chosen[name]}", xlabel="Arm", ylabel=measure)
        axes.set_xticks(arms)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def bracket():
    domain, sizes = random_mdp(0), (1000, 3000, 10_000, 30_000, 100_000)
    best = domain.policy(np.eye(4)[domain.mdp.optimal_q().argmax(axis=1)])
    lines = []
    for size in sizes:
        models = ps.ConfidenceSet.of(domain.simulate(size), domain.logging_policy, domain.question)
        policy, adversary = models.experience.table(best), ps.Adversary(models)
        bound = models.bound(policy, differs_elsewhere=True).gain
        lines.append(
            [adversary.gain(policy, adversary.fitted), adversary.worst(policy).gain, bound]
        )
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.axhline(0, color="lightgrey")
    axes.axhline(domain.value(best) - domain.value(), color="black", linestyle=":", label="truth")
    axes.semilogx(sizes, lines, "o-", label=["fitted model", "worst model found", "certificate"])
    axes.set(xlabel="Logged episodes", ylabel="Gain of the optimal policy")
    axes.legend()
    return figure


def main():
    FOLDER.mkdir(exist_ok=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "armor"}):
        for draw in (concepts, bracket):
            draw().savefig(FOLDER / f"armor-{draw.__name__}.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
