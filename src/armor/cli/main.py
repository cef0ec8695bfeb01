"""The `armor` command. Each subcommand is imported only when it runs, so that help is quick."""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from armor.errors import InputError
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

app = App(
    name="armor",
    help="From a log to 'adopt this policy' or 'keep yours', wrong with probability at most δ.",
    version=__version__,
    default_parameter=Parameter(negative=()),
)
for place, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"armor.cli.{name}:run", name=name, help=summary, sort_key=place)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        app(arguments, exit_on_error=False, result_action="return_value")
    except CycloptsError:
        return 2
    except InputError as error:
        print(f"armor: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
