"""What every result can do, and what printing one may import."""

import json
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest

import armor
from armor.api.demo import demo
from armor.api.gym import Trial

UNIT = {"return_range": (0, 1)}
ODD = r"$\frac$ <b>"  # which Matplotlib would take for mathematics, and fail on


def trial(seed=0):
    rng = np.random.default_rng(seed)
    action = rng.choice(["A", ODD], 400)
    reward = 1 * (rng.random(400) < np.where(action == "A", 0.2, 0.7))
    return pd.DataFrame({"action": action, "reward": reward, "propensity": 0.5})


JOBS = {
    "Verdict(adopted=True, gain=0.": lambda _: armor.improve(trial(), **UNIT),
    "Evaluation(estimates={'always:A': 0.": lambda _: armor.evaluate(trial(), "always:A", **UNIT),
    "Watch(status='worse', gain=-0.": lambda _: armor.monitor(trial(), "always:A", **UNIT),
    "Round(number=1, verdict=Verdict(": lambda out: armor.next_round(trial(), out / "r", **UNIT),
    "Experiment(episodes=": lambda _: armor.plan(base_rate=0.1, effect=0.1),
    "Inspection(log='the data frame', rows=400": lambda _: armor.inspect(trial()),
    "Applied(rows=400": lambda _: armor.apply(f"always:{ODD}", trial()),
    "Audit(delta=0.05, trials=2": lambda _: armor.audit(
        "minus-one", method="default", episodes=50, trials=2
    ),
    "Simulation(domain=": lambda out: armor.simulate("marketing", out / "log.csv", episodes=20),
    "Demo(verdict=Verdict(": lambda _: demo(200),
    "Trial(domain='cart'": lambda _: Trial(
        domain="cart", episodes=1, steps=9, value=9.0, standard_error=None, files=(), command=None
    ),
}


@pytest.mark.parametrize(("opening", "job"), JOBS.items(), ids=[name[:5] for name in JOBS])
def test_every_result_has_a_line_a_frame_and_a_picture(opening, job, tmp_path):
    result = job(tmp_path)
    assert repr(result).startswith(opening)
    assert "\n" not in repr(result)
    assert json.dumps(result.to_dict(), allow_nan=False)
    assert len(str(result).splitlines()) > 1
    assert not result.to_frame().empty
    figure = result.plot(tmp_path / "figure.svg")
    assert any(len(line.get_xdata()) for line in figure.axes[0].lines)
    assert (tmp_path / "figure.svg").read_text("utf-8").startswith("<?xml")


def test_a_verdicts_frame_and_picture_hold_its_figures():
    matplotlib.use("agg")
    verdict = armor.improve(trial(), **UNIT)
    frame = verdict.to_frame()
    assert frame.candidate.tolist() == [f"always {ODD}", "always A"]
    assert frame.adopted.tolist() == [True, False]
    assert (frame.gain[0], frame.lower_bound[0]) == (verdict.gain, verdict.lower_bound)
    figure = verdict.plot()
    figure.canvas.draw()
    assert list(figure.axes[0].lines[0].get_xdata()) == [verdict.lower_bound, verdict.gain]
    with pytest.raises(armor.InputError, match="cannot be saved as this"):
        verdict.plot("figure.docx")


def test_a_job_that_prints_nothing_imports_nothing_to_print_with():
    code = "import armor, sys; repr(armor.plan(base_rate=.1, effect=.1)); armor.improve;"
    code += "armor.monitor; armor.evaluate; armor.apply; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"rich", "jinja2", "matplotlib", "pandas"}.isdisjoint(loaded)
