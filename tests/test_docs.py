"""Every example in the README and the manual runs, and prints what it shows."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import armor

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in armor.__all__ if name not in reference] == ["__version__"]
