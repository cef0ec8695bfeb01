"""`armor export`."""

from pathlib import Path

from armor.atomic import replacing
from armor.policies.read import read_policy
from armor.policies.sql import policy_sql
from armor.policies.sql.dialects import DialectName
from armor.report.inputs import check_output


def run(
    policy: str,
    /,
    *,
    table: str = "states",
    dialect: DialectName | None = None,
    out: Path | None = None,
    holdout: float = 0.0,
    episode: str | None = None,
    step: str | None = None,
    first_step: int = 0,
    proposed: str | None = None,
    columns: str | None = None,
    action: str | None = None,
) -> None:
    """Write a policy as a query that draws an action for each row of a table.

    Parameters
    ----------
    policy
        A saved policy (policy.npz) or a policy table.
    table
        The table or view that holds the rows to act on.
    dialect
        The database that will run the query. Default: DuckDB, in terms that SQLite shares.
    out
        A file to write. Default: standard output.
    holdout
        The share of episodes to keep on the baseline, so that the next log can check the policy.
    episode
        The column of the episode's id, which decides who is held out. Default: each row by chance.
    step
        The column that numbers an episode's steps, if it has several.
    first_step
        The number of an episode's first step.
    proposed
        The column of the running system's own action, for a policy that amends it or defers to it.
    columns
        The table's columns to pass on, as A,B,C. One with the name of a new column becomes
        input_NAME. Default: all, under their own names.
    action
        The name of the action's column in a policy table, or several as A,B.
    """
    check_output(out, policy)
    query = policy_sql(
        read_policy(policy, action=action),
        table,
        dialect=dialect,
        holdout=holdout,
        episode=episode,
        step=step,
        first_step=first_step,
        proposed=proposed,
        columns=columns,
    )
    if out is None:
        print(query, end="")
        return
    with replacing(out) as draft:
        draft.write_bytes(query.encode())
