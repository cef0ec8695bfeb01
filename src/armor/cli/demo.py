from pathlib import Path

from armor.api.demo import demo
from armor.cli.console import show, showing_progress


def run(*, out: Path | None = None, seed: int = 0, json: bool = False) -> None:
    """Simulate a log, improve on it, and show the truth beside the verdict.

    Parameters
    ----------
    out
        A folder for the verdict, the policy and the report.
    seed
        Simulate another log.
    json
        Print the result as JSON, and nothing else.
    """
    with showing_progress():
        result = demo(seed=seed)
        if out:
            result.verdict.save(out)
    show(result, json)
