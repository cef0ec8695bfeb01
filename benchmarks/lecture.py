"""Redraws the results of Brunskill's lecture on batch RL (Stanford CS234, 2019, lecture 15).

python -m benchmarks.lecture estimators|bounds [--trials N]
"""

from pathlib import Path

import numpy as np
from cyclopts import App
from matplotlib import rc_context
from matplotlib.figure import Figure

import armor
from armor.bounds import BOUNDS
from armor.domains.gridworld import gridworld, gridworld_table
from armor.domains.model_traps import hybrid, model_fail, model_win, swapped
from armor.domains.mountain_car import mountain_car, natural_gradient_step
from armor.estimators import Trace
from armor.estimators.weights import step_ratios
from benchmarks.processes import print_table

SIZES = 2 ** np.arange(2, 13)
ESTIMATORS = ("is", "pdis", "wis", "cwpdis", "am", "dr", "wdr", "magic")
DELTA = 0.05

app = App()


def squared_errors(domain, policy, trials):
    """Sizes × estimators. Every log has a seed of its own."""
    errors = np.empty((len(SIZES), trials, len(ESTIMATORS)))
    for place, trial in np.ndindex(errors.shape[:2]):
        log = domain.simulate(int(SIZES[place]), seed=place * trials + trial)
        estimates = armor.evaluate(log, policy, horizon=domain.horizon).policies[0].estimates
        errors[place, trial] = [estimates[name] for name in ESTIMATORS]
    return ((errors - domain.value(policy)) ** 2).mean(axis=1)


@app.command
def estimators(*, trials: int = 100, figure: Path = Path("docs/img/estimators.svg")):
    """Errors over this many logs of each size."""
    world = gridworld()
    cases = {
        "Gridworld": (world, world.policy(gridworld_table(2))),
        "ModelFail": (model_fail(), swapped(model_fail())),
        "ModelWin": (model_win(), swapped(model_win())),
        "Hybrid": (hybrid(), swapped(hybrid())),
    }
    errors = {name: squared_errors(*case, trials) for name, case in cases.items()}
    at = SIZES.tolist().index(1024)
    print(f"Mean squared error from 1,024 episodes, over {trials} logs:\n")
    rows = [[name, *(f"{error:.2g}" for error in each[at])] for name, each in errors.items()]
    print_table(["", *ESTIMATORS], rows)
    draw(errors, figure)


def draw(errors, path):
    figure = Figure(figsize=(9, 7), layout="constrained")
    for axes, (name, each) in zip(figure.subplots(2, 2).flat, errors.items(), strict=True):
        for estimator, column in zip(ESTIMATORS, each.T, strict=True):
            style = "--" if estimator in ESTIMATORS[:4] else "-"
            width = 2.5 if estimator == "magic" else 1.3
            axes.loglog(SIZES, column, style, linewidth=width, label=estimator.upper())
        axes.set(title=name, xlabel="Episodes", ylabel="Mean squared error")
        axes.set_ylim(bottom=max(each.min() / 2, 1e-7))
        axes.minorticks_off()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=8)
    path.parent.mkdir(parents=True, exist_ok=True)
    with rc_context({"svg.hashsalt": "armor", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def mountain_car_column(logs):
    car = mountain_car()
    policy = natural_gradient_step(car)
    steps, truth = car.horizon, 1 + car.value(policy) / car.horizon
    ceiling = (car.table(policy) / car.logging).max() ** steps
    limits = {"floor": 0, "ceiling": ceiling, "delta": DELTA}
    bounds, largest = {name: [] for name in [*BOUNDS, "default"]}, []
    for seed in range(logs):
        log = car.simulate(100_000, seed)
        trace = Trace.of(step_ratios(log, policy), log.reward, lengths=log.lengths)
        scores = trace.weights.final * (1 + trace.returns / car.horizon)
        largest.append(scores.max())
        for name, method in BOUNDS.items():
            # Only the bets need the range of the mean. The others are shown unclipped.
            known = {"mean_range": (0, 1)} if method.needs == "largest_mean" else {}
            bounds[name].append(method.lower(scores, **limits, **known))
        # Each end of `evaluate`'s interval takes half of its delta.
        default = armor.evaluate(log, policy, delta=2 * DELTA, **car.declared).policies[0]
        bounds["default"].append(1 + default.lower_bound / steps)
    print(
        f"Mountain car has {logs} logs and a true value of {truth:.4f}. A score could reach "
        f"{ceiling:.1e},\nthough a log's largest is about {np.median(largest):.0f}.\n"
    )
    return {name: entry(each, truth, digits=4) for name, each in bounds.items()}


def entry(bounds, truth, digits=3):
    mean, misses = np.mean(bounds), np.mean(np.array(bounds) > truth)
    return f"{mean:,.{digits if mean > -1 else 0}f} ({misses:.1%})"


def weighted_coins(rng, size):
    heads = rng.binomial(10, 0.5, size)
    return 1.4**heads * 0.6 ** (10 - heads) * heads / 10


def coverage(trials):
    cases = {
        "Coin 0.3, n = 100": (lambda rng: rng.random(100) < 0.3, 0.3, 1),
        "Rare loss 0.97, n = 50": (lambda rng: rng.random(50) < 0.97, 0.97, 1),
        "Heavy tail 0.7, n = 200": (lambda rng: weighted_coins(rng, 200), 0.7, 1.4**10),
        "Heavy tail 0.7, n = 2,000": (lambda rng: weighted_coins(rng, 2000), 0.7, 1.4**10),
    }
    columns = {title: {} for title in cases}
    for title, (sample, mean, ceiling) in cases.items():
        samples = [sample(np.random.default_rng(seed)) for seed in range(trials)]
        limits = {"floor": 0, "ceiling": ceiling, "mean_range": (0, 1), "delta": DELTA}
        for name, method in BOUNDS.items():
            found = [method.lower(x, **limits, seed=trials + i) for i, x in enumerate(samples)]
            columns[title][name] = entry(found, mean)
    return columns


@app.command
def bounds(*, trials: int = 1000):
    """Coverage over this many samples, and tightness on a fiftieth as many logs of mountain car."""
    cars, columns = mountain_car_column(max(1, trials // 50)), coverage(trials)
    rows = [[name, *(each.get(name, "") for each in columns.values()), cars[name]] for name in cars]
    print_table(["Bound", *columns, "Mountain car"], rows)


if __name__ == "__main__":
    app()
