import html
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import armor
from armor.inference.finding import DataNeed, Guarded
from armor.report.charts import Chart, Interval
from armor.report.text import percent

ODD = [
    "<script>document.title='run'</script>",
    "שלום",
    '東京 & "x"',
    "x" * 150,
    "<img src=x>{{7*7}}",
]
UNIT = {"return_range": (0, 1)}


def trial(rows, states, actions, labels=None, effect=0.5):
    rng = np.random.default_rng(0)
    state, action = rng.integers(states, size=rows), rng.integers(actions, size=rows)
    reward = rng.random(rows) < 0.2 + effect * (action == state % 2)
    names = np.array(labels) if labels else np.arange(max(states, actions))
    columns = {"state": names[state], "action": names[action], "reward": reward * 1}
    return pd.DataFrame({**columns, "propensity": 1 / actions})


@pytest.fixture(scope="module")
def results():
    odd = armor.read_log(trial(2000, 5, 5, ODD).rename(columns={"reward": ODD[0]}), reward=ODD[0])
    verdicts = {
        "two": armor.improve(trial(2000, 3, 2), **UNIT),
        "keep": armor.improve(trial(300, 3, 2, effect=0.05), **UNIT),
        "eighty": armor.improve(trial(12_000, 2, 80), baseline="uniform", search="tilt", **UNIT),
        "states": armor.improve(trial(60_000, 10_000, 2), search="tilt", **UNIT),
        "odd": armor.improve(odd, **UNIT),
    }
    finding = replace(
        verdicts["odd"].finding,
        lower_bound=-np.inf,
        guardrails=(Guarded(column=ODD[4], gain=0.1, lower_bound=-np.inf, required=0),),
        data_needs=(DataNeed(state=ODD[3], action=ODD[0], visits=3, worth=1),),
        worst_model_gain=0.1,
    )
    verdicts["unbounded"] = replace(
        verdicts["odd"], adopted=False, finding=finding, lower_bound=-np.inf, baseline_value=None
    )
    policies = {label: {"action": [label]} for label in ODD}
    money = {"price": {ODD[1]: 0.1}, "budget": [("price", 0.2)], "protect": [("state", 0.5)]}
    money |= {"guardrail": [("propensity", "lower", 0, 1, 0.5)], **UNIT}
    return verdicts | {
        "money": armor.improve(odd, **money),
        "watched": armor.monitor(odd, f"always:{ODD[0]}", **money),
        "compared": armor.evaluate(odd, policies, risk=0.1, **UNIT),
        "estimated": armor.evaluate(odd, "uniform"),
    }


def page(result):
    return result._repr_html_(whole=True)


def test_the_verdict_page_holds_the_verdict(results):
    adopt, keep = results["two"], results["keep"]
    assert "<h1>Adopt the new policy</h1>" in page(adopt)
    assert f"at least +{int(1000 * adopt.lower_bound) / 1000:g}" in page(adopt)
    assert all(line in html.unescape(page(adopt)) for line in adopt.assumptions)
    assert "<h1>Keep your policy</h1>" in page(keep)
    assert "No bound".lower() in page(results["unbounded"])
    assert "5,000 episodes" in page(replace(keep, more_episodes=5000))
    assert "It lowers" in page(replace(adopt, is_cost=True))


def test_the_evaluation_page_holds_each_policy(results):
    for policy in results["compared"].policies:
        assert f"between {policy.lower_bound:.4g} and" in page(results["compared"])
    assert "Estimates only" in page(results["estimated"])


def test_pages_are_small_inert_and_the_same_each_time(results):
    for result in results.values():
        whole, fragment = page(result), result._repr_html_()
        assert whole == page(result)
        assert len(whole) < 150_000
        assert not re.search(r"<script|<img|<link|url\(|https?:|\bnan\b|\bNone\b(?! is)", whole)
        assert fragment.startswith("<style>")
        assert "<script" not in fragment


@pytest.mark.parametrize(
    ("job", "record", "options"),
    [
        (
            "improve",
            "verdict.json",
            ["--guardrail", "cost", "lower", "0", "1", "0.5", "--margin", "0"],
        ),
        ("evaluate", "evaluation.json", ["--policy", "uniform", "--policy", "logged"]),
    ],
)
def test_the_printed_command_repeats_the_run(job, record, options, command, tmp_path):
    log = tmp_path / "my log's.csv"
    trial(500, 3, 2).assign(cost=0, site="a").to_csv(log, index=False)
    options = [*options, "--state", "state,site", "--return-range", "-1", "1", "--seed", "3"]
    assert command(job, log, *options, "--out", tmp_path / "first").code == 0
    shown = re.search(r"<pre>(.*)</pre>", (tmp_path / "first/report.html").read_text("utf-8"), re.S)
    words = shlex.split(html.unescape(shown[1]).replace("\\\n", ""))
    assert command(*words[1:], "--out", tmp_path / "again").code == 0
    for name in (record, "report.html"):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "again" / name).read_bytes()


def test_an_evaluation_never_replaces_another_report(results, tmp_path):
    results["two"].save(tmp_path)
    with pytest.raises(armor.InputError, match="would be replaced"):
        results["compared"].save(tmp_path)


FIGURES = st.floats(-1e12, 1e12)


@given(FIGURES, FIGURES, FIGURES | st.just(-np.inf))
def test_a_chart_shows_its_estimate_and_reference_in_order(reference, estimate, lower):
    chart = Chart.of([Interval("", estimate, lower)], reference)
    places = [float(chart.place(value)[:-1]) for value in sorted([reference, estimate])]
    assert 6 < places[0] <= places[1] < 94
    assert 2 <= len({chart.label(tick) for tick in chart.ticks}) == len(chart.ticks) <= 5


def test_a_share_is_never_rounded_to_none_or_all():
    shares = [0, 0.0004, 0.012, 0.5, 0.996, 0.9999, 1]
    assert list(map(percent, shares)) == ["0%", "<0.1%", "1.2%", "50%", "99.6%", ">99.9%", "100%"]


MEASURE = """<script>onload = () => { document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument;
    page.querySelectorAll("details").forEach(part => part.open = true);
    const ticks = [...page.querySelectorAll("svg")].map(chart =>
      [...chart.querySelectorAll("text")].map(tick => tick.getBoundingClientRect()));
    return {name: frame.name, text: page.body.innerText,
      spills: page.documentElement.scrollWidth > frame.clientWidth,
      crowded: ticks.some(boxes => boxes.slice(1).some((box, k) =>
        box.left < boxes[k].right && box.bottom > boxes[k].top)),
      active: page.querySelectorAll("script, img, a, link").length};
  })) }</script>"""


def test_in_a_browser_pages_fit_and_labels_stay_text(results, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    frames = "".join(
        f'<iframe name="{name}" width="{width}" srcdoc="{html.escape(page(result))}"></iframe>'
        for name, result in results.items()
        for width in (340, 1200)
    )
    (tmp_path / "all.html").write_text(f'<meta charset="utf-8">{MEASURE}{frames}', "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    arguments = [browser, *(f"--{flag}" for flag in flags.split())]
    arguments += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "all.html").as_uri()]
    shown = subprocess.run(arguments, capture_output=True, encoding="utf-8", timeout=300).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", shown, re.S)[1]))
    assert len(seen) == 2 * len(results)
    assert [
        each["name"] for each in seen if each["spills"] or each["crowded"] or each["active"]
    ] == []
    for each in seen:
        if each["name"] in ("odd", "compared", "money", "watched"):
            assert all(label in each["text"] for label in ODD)
