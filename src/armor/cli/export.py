"""`armor export`."""

from pathlib import Path

from armor.atomic import replacing
from armor.policies.read import read_policy
from armor.policies.sql import policy_sql


def run(
    policy: str, /, *, table: str = "states", action: str | None = None, out: Path | None = None
) -> None:
    """Write a table or tree policy as a query for DuckDB or SQLite.

    Parameters
    ----------
    policy
        A saved policy (policy.npz) or a policy table.
    table
        The table or view that holds the rows to act on.
    action
        The name of the action's column in a policy table, or several as A,B.
    out
        A file to write. Default: standard output.
    """
    query = policy_sql(read_policy(policy, action=action), table)
    if out is None:
        print(query, end="")
        return
    with replacing(out) as draft:
        draft.write_bytes(query.encode())
