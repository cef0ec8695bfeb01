"""The `armor` command. Each subcommand is imported only when it runs, so that help is quick."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from armor.cli.settings import Settings
from armor.errors import InputError
from armor.terminal import printable
from armor.version import __version__

COMMANDS = {
    "demo": "Simulate a log, improve on it, and show the truth beside the verdict.",
    "inspect": "Show what a log holds and which tests it allows.",
    "evaluate": "Estimate and bound the value of one policy or several.",
    "improve": "Search for a better policy, and answer adopt or keep.",
    "apply": "Choose an action for each row.",
    "export": "Write a table or tree policy as SQL.",
    "monitor": "Watch a deployed policy; safe to rerun as its log grows.",
    "round": "Improve again from new episodes, within one overall risk.",
    "simulate": "Write a log whose truth is known.",
    "audit": "Measure how often the promise fails, and how much is gained.",
}
_CURES = {
    "--range.": "Did you mean --return-range?",
    "option: --policy.": "To test a policy, use --candidate; to beat one, --baseline.",
    "Unused Tokens": "Join several columns with commas, and quote a value that has spaces.",
    "requires 2": "Put a space between the two numbers, as in 0 1.",
}

app = App(
    name="armor",
    help="From a log to 'adopt this policy' or 'keep yours', wrong with probability at most δ.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    exit_on_error=False,
    print_error=False,
    result_action="return_value",
)
for place, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"armor.cli.{name}:run", name=name, help=summary, sort_key=place)


@app.meta.default
def _with_settings(
    *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    config: Path | None = None,
) -> None:
    """From a log to 'adopt this policy' or 'keep yours', wrong with probability at most δ.

    Parameters
    ----------
    config
        A TOML file of options. Those on the command line win.
    """
    app.config = [Settings(config, COMMANDS)] if config else []
    try:
        app(tokens)
    finally:
        app.config = []


def _explained(error: Exception) -> str:
    """The parser's message, with a cure for the slips whose nearest spelling would mislead."""
    message = str(error)
    for sign, cure in _CURES.items() if isinstance(error, CycloptsError) else ():
        if sign in message:
            return f"{message.partition(' Did you mean')[0]} {cure}"
    return message


def main(arguments: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # Python's last collection only delays the exit
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app.meta(arguments)
        sys.stdout.flush()
    except (CycloptsError, InputError) as error:
        print("armor:", printable(_explained(error)), file=sys.stderr)
        return 2
    except BrokenPipeError:  # as under `| head`; Python flushes once more on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    return 0
