"""What `apply` did, in a few lines."""

from rich.console import Group

from armor.api.applied import Applied
from armor.report.text import bullets, grid, text

_MOST_ACTIONS = 12


def terminal(applied: Applied) -> Group:
    commonest = sorted(applied.counts.items(), key=lambda item: -item[1])
    counts = [(action, f"{count:,}") for action, count in commonest[:_MOST_ACTIONS]]
    if rest := commonest[_MOST_ACTIONS:]:
        counts.append((f"{len(rest):,} others", f"{sum(count for _, count in rest):,}"))
    held_out = f", of which {applied.held_out:,} stay on the baseline" if applied.held_out else ""
    return Group(
        text(f"Chose actions for {applied.rows:,} rows{held_out}.", "bold"),
        grid(counts),
        bullets(notes(applied)),
    )


def notes(applied: Applied) -> list[str]:
    lines = [applied.remark] if applied.remark else []
    renamings = [
        f"The input's column {old!r} is now {new!r}." for old, new in applied.renamed.items()
    ]
    if applied.out_of_scope:
        lines.append(f"{applied.out_of_scope:,} of the rows are outside that scope.")
    if unknown := applied.unknown_states:
        lines.append(
            f"{applied.unknown:,} of the rows are in states that the policy does not know, "
            f"such as {max(unknown, key=unknown.__getitem__)}. They get its fallback."
        )
    if applied.without_propensity:
        lines.append(
            f"The running system has a say in {applied.without_propensity:,} of the rows, so their "
            "propensity is empty. Where the action is (defer), let that system choose. Log the "
            "action taken, with p_<action> + p_(defer) × that system's own probability of it. "
            "Or give its choices with --proposed, or the system itself with --running-system."
        )
    return lines + renamings
