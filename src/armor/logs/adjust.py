"""What models may read of a log, which is more than policies may."""

from dataclasses import replace

from armor.logs.log import Log
from armor.tables.columns import Rows


def adjusted(log: Log) -> Log:
    """The log with its `--adjust` columns among the states. No search may learn a policy on it."""
    if (adjust := log.adjust) is None:
        return log
    state = Rows({**log.state.columns, **adjust.columns}, log.steps)
    return log.cached(adjusted, lambda: replace(log, state=state, adjust=None))
