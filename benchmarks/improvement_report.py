"""The improvement benchmark's tables, as Markdown, and its charts."""

from itertools import pairwise

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from armor.api.audit import tally_of
from benchmarks.improvement_cells import SPIBBS, domain
from benchmarks.processes import print_table


def tally(cell, trials):
    return tally_of(trials, 0, domain=cell.domain, method=cell.method, episodes=cell.episodes)


def nested(results):
    """Tallies by domain, then by method, in the order of the cells."""
    found = {}
    for cell, trials in results.items():
        found.setdefault(cell.domain, {}).setdefault(cell.method, []).append(tally(cell, trials))
    return found


def table(title, header, rows):
    print(f"{title}:\n")
    print_table(header, rows)


def hostile(results, charts):
    def entry(kinds):
        if all(kind.refusals == kind.trials for kind in kinds):
            return "refuses"
        shares = [kind.false_share for kind in kinds]
        return f"{np.mean(shares):.1%} ({max(shares):.1%})"

    domains = nested(results)
    rows = [[name, *map(entry, methods.values())] for name, methods in domains.items()]
    methods = next(iter(domains.values()))
    table("False adoptions in all logs (and in the worst kind)", ["Domain", *methods], rows)


def half_way(tallies):
    """The size at which half the logs adopt, interpolated on a logarithmic scale."""
    if tallies[0].adopted_share >= 0.5:
        return f"at most {tallies[0].episodes:,}"
    for low, high in pairwise(tallies):
        if high.adopted_share >= 0.5:
            part = (0.5 - low.adopted_share) / (high.adopted_share - low.adopted_share)
            return f"{float(f'{low.episodes * (high.episodes / low.episodes) ** part:.2g}'):,.0f}"
    return f"over {tallies[-1].episodes:,}"


def power(results, charts):
    domains = nested(results)
    rows = [
        [method, *(half_way(methods[method]) for methods in domains.values())]
        for method in domains["marketing"]
    ]
    table("Episodes at which half the logs adopt", ["Method", *domains], rows)
    rows = [
        [name, f"{one.episodes:,}", f"{one.adopted_share * one.trials:.0f} of {one.trials}", share]
        for name, methods in domains.items()
        for one in methods["default"][-1:]
        for share in [f"{one.mean_gain / (domain(name).best_value - domain(name).value()):.0%}"]
    ]
    table("The default, on the largest logs", ["Domain", "Episodes", "Adopted", "Gain"], rows)
    if charts:
        measures = {"adopted_share": "share of logs adopted", "mean_gain": "mean true gain"}
        curves(domains, measures, charts / "power.svg")


def alone(results, charts):
    rows = []
    for name, methods in nested(results).items():
        single = max(SPIBBS, key=lambda method: sum(one.mean_gain for one in methods[method]))
        for place, own in enumerate(methods["armor-alone"]):
            rival, rivals = methods[single][place], [methods[method][place] for method in SPIBBS]
            pairs = [
                (own.mean_gain, own.worst_gain),
                (rival.mean_gain, rival.worst_gain),
                (max(one.mean_gain for one in rivals), max(one.worst_gain for one in rivals)),
            ]
            figures = (f"{mean:.3f} / {worst:.3f}" for mean, worst in pairs)
            rows.append([name, f"{own.episodes:,}", str(own.trials), *figures])
    header = ["Domain", "Episodes", "Logs", "ARMOR", "Best SPIBB setting", "Best for each figure"]
    table("Mean gain / mean of the worst 5% of logs", header, rows)


def one_step(results, charts):
    (voters,), (features,) = (methods["default"] for methods in nested(results).values())
    possible = domain("features").best_value - domain("features").value()
    print(f"- Voters: adopted in {voters.adopted_share:.0%} of {voters.trials} subsamples.")
    print(
        f"- `features`: {features.mean_gain / possible:.0%} of the possible gain in "
        f"{features.trials} logs, and {features.worst_gain / possible:.0%} in the worst 5%."
    )


def curves(domains, measures, path):
    page = Figure(figsize=(4 * len(domains), 6.4), layout="constrained")
    columns = page.subplots(len(measures), len(domains), sharex="col").T
    methods = list(dict.fromkeys(method for own in domains.values() for method in own))
    lines = {}
    for column, (name, own) in zip(columns, domains.items(), strict=True):
        for panel, (measure, label) in zip(column, measures.items(), strict=True):
            for method, tallies in own.items():
                (lines[method],) = panel.plot(
                    [one.episodes for one in tallies],
                    [getattr(one, measure) for one in tallies],
                    color=f"C{methods.index(method)}",
                    marker="osD^vP*X"[methods.index(method)],
                    linewidth=3 if method == methods[0] else 1,
                )
            panel.set(xscale="log", ylabel=label)
        column[0].set_title(name)
        column[-1].set_xlabel("episodes")
    page.legend(lines.values(), lines, loc="outside lower center", ncols=4, frameon=False)
    save(page, path)


def save(page, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with rc_context({"svg.hashsalt": "armor", "svg.fonttype": "none"}):
        page.savefig(path, metadata={"Date": None})


REPORTS = {"hostile": hostile, "power": power, "alone": alone, "one-step": one_step}
