"""Every example in the README and the manual runs, and prints what it shows."""

import doctest
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import armor
from benchmarks import __main__ as results

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")])
BLOCK = re.compile(r"^```(pycon|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    names = {}
    for kind, body in BLOCK.findall(page.read_text("utf-8")):
        if kind == "pycon":
            example = doctest.DocTestParser().get_doctest(body, names, page.name, str(page), 0)
            assert runner.run(example, clear_globs=False).failed == 0
            names = example.globs
            continue
        for command, shown in COMMAND.findall(body):
            done = subprocess.run(command, shell=True, capture_output=True, text=True)
            assert done.returncode == 0, f"{command}\n{done.stderr}"
            assert " ".join(shown.split()) in " ".join(done.stdout.split())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_reference_names_everything_public():
    listed = re.findall(r"^::: armor\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert set(armor.__all__) - set(listed) == {"__version__"}


def test_every_result_has_its_benchmark():
    text = results.PAGE.read_text("utf-8")
    commands = results.commands(text)
    assert len(set(commands)) == text.count("<!-- end -->") == text.count("From `python")
    for command in commands:
        import_module(command.split()[1])


def test_a_benchmark_rewrites_only_its_own_section(tmp_path):
    page, command = tmp_path / "results.md", "From `python -m benchmarks.deploy rounds --runs 1"
    other = "From `python -m benchmarks.continuous`:\n\nkept\n\n<!-- end -->\n"
    page.write_text(f"Before.\n{command} --count 1`:\n\nstale\n\n<!-- end -->\n{other}")
    results.main(["rounds"], page)
    text = page.read_text()
    assert text.startswith(f"Before.\n{command} --count 1`:\n\nOver 1 runs of 1 logs")
    assert text.endswith(f"%.\n\n<!-- end -->\n{other}")
    assert "stale" not in text
