"""The `armor` command. Each subcommand is imported only when it runs, so that help is quick."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from threading import current_thread, main_thread
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from armor.cli.settings import Settings
from armor.errors import InputError
from armor.terminal import printable
from armor.version import __version__

COMMANDS = {
    "demo": "Simulate a log, improve on it, and show the truth beside the verdict.",
    "plan": "Say how many episodes the next experiment needs, and how to log them.",
    "inspect": "Show what a log holds and which tests it allows.",
    "evaluate": "Estimate and bound the value of one policy or several.",
    "improve": "Search for a better policy, and answer adopt or keep.",
    "apply": "Choose an action for each row.",
    "export": "Write a policy as SQL.",
    "monitor": "Watch a deployed policy; safe to rerun as its log grows.",
    "round": "Improve again from new episodes, within one overall risk.",
    "simulate": "Write a log whose truth is known.",
    "audit": "Measure how often the promise fails, and how much is gained.",
}
_STOPS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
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
    suppress_keyboard_interrupt=False,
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
    message = error.message if isinstance(error, InputError) else str(error)
    for sign, cure in _CURES.items() if isinstance(error, CycloptsError) else ():
        if sign in message:
            return f"{message.partition(' Did you mean')[0]} {cure}"
    return message


@contextmanager
def _stopping_cleanly(received: list[int]) -> Iterator[None]:
    """Signals unwind as Ctrl-C does, so that drafts and scratch files are removed."""

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    earlier = {}
    for number in _STOPS if current_thread() is main_thread() else ():
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            earlier[number] = signal.signal(number, stop)
    try:
        yield
    except BaseException as error:  # DuckDB turns an interruption into an error of its own
        if received:
            raise KeyboardInterrupt from error
        raise
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _failed(message: str, code: int = 2) -> int:
    print("armor:", printable(message), file=sys.stderr)
    return code


def _drop_output() -> None:
    """Python flushes standard output once more on its way out, which would fail again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(10_000)  # imports make many objects, and next to no garbage
    atexit.register(gc.freeze)  # Python's last collection only delays the exit
    if isinstance(sys.stdout, TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    received: list[int] = []
    try:
        with _stopping_cleanly(received):
            app.meta(arguments)
            sys.stdout.flush()
    except (CycloptsError, InputError) as error:
        return _failed(_explained(error))
    except KeyboardInterrupt:
        number = received[0] if received else signal.SIGINT
        return _failed(f"Stopped by {signal.Signals(number).name}.", 128 + number)
    except MemoryError:
        return _failed("Memory ran out. Use fewer columns, or a machine with more.", 1)
    except OSError as error:
        _drop_output()
        if isinstance(error, BrokenPipeError):  # as under `| head`
            return 141
        return _failed(f"{error.filename or 'Cannot go on'}: {error.strerror or error}.", 1)
    return 0
