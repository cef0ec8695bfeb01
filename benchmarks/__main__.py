"""Rewrites sections of docs/results.md: python -m benchmarks PATTERN ...

A section opens with a line that names its command, and holds what that command printed. Those whose
command contains a pattern are run again. To change a section's trials, edit its command.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "results.md"
SECTION = re.compile(
    r"^From `python (?P<command>-m benchmarks\.[^`]+)`:\n(?:(?!From `python ).*\n)*?<!-- end -->$",
    re.MULTILINE,
)


def commands(text):
    return [section["command"] for section in SECTION.finditer(text)]


def with_output(text, command, output):
    new = f"From `python {command}`:\n\n{output.strip()}\n\n<!-- end -->"
    return SECTION.sub(lambda old: new if old["command"] == command else old[0], text)


def main(patterns, page=PAGE):
    known = commands(page.read_text("utf-8"))
    chosen = [command for command in known if any(pattern in command for pattern in patterns)]
    if not chosen:
        sys.exit("\n  ".join(["Give part of one of these commands:", *known]))
    for command in chosen:
        print("python", command, flush=True)
        words = [sys.executable, "-X", "utf8", *shlex.split(command)]
        done = subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8", check=True)
        # Read afresh, since a run may take an hour.
        page.write_text(with_output(page.read_text("utf-8"), command, done.stdout), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
