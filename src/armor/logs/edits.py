"""--recode and --where: the two edits that a raw export most often needs. Both leave a note."""

import operator
import re
from collections.abc import Sequence

import numpy as np

from armor.errors import InputError, suggest
from armor.kernel.arrays import Bools
from armor.logs.episodes import Episodes
from armor.logs.options import Reading
from armor.logs.roles import Roles
from armor.tables.labels import shortest
from armor.tables.source import Edited, Source
from armor.tables.spellings import typed_column

_CONDITION = re.compile(r"([^=!<>]+)(<=|>=|!=|==|=|<|>)(.*)", re.DOTALL)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class NoEpisodeError(InputError):
    """--where left nothing."""


def edited_columns(reading: Reading) -> list[str]:
    filters = filter(None, map(_CONDITION.fullmatch, _listed(reading.where)))
    names = [rule.partition(":")[0] for rule in _listed(reading.recode)]
    return [name.strip() for name in (*names, *(parts[1] for parts in filters))]


def _listed(rules: str | Sequence[str] | None) -> Sequence[str]:
    return [rules] if isinstance(rules, str) else rules or ()


def recoded(
    table: Source, roles: Roles, rules: str | Sequence[str] | None, notes: list[str]
) -> Source:
    for rule in _listed(rules):
        name, _, listed = (part.strip() for part in rule.partition(":"))
        pairs = [pair.partition("=") for pair in listed.split(",")]
        if not all(equals for _, equals, _ in pairs):
            raise InputError(f"--recode is {rule!r}.", "Write it like outcome:won=1,lost=0.")
        if table.resolve(name) in map(table.resolve, filter(None, (*roles.state, roles.available))):
            problem = "A state column cannot be recoded: the policy would not know the raw labels."
            raise InputError(problem, "Change it in the file.", file=table.name, column=name)
        codes, labels = table.column(name).labels
        changes = {_label(table, name, old): new for old, _, new in pairs}
        column = typed_column(codes, [changes.get(label, label) for label in labels])
        table = Edited(table, {table.resolve(name): column})
        described = (
            f"{old or '(missing)'} as {new.strip() or '(missing)'}" for old, new in changes.items()
        )
        notes.append(f"In {name}, the log is read with {', '.join(described)}.")
    return table


def filtered(
    episodes: Episodes, roles: Roles, rules: str | Sequence[str] | None, notes: list[str]
) -> Episodes:
    """Whole episodes, chosen by their first step: later ones depend on the actions taken."""
    table = episodes.table
    for rule in _listed(rules):
        if not (parts := _CONDITION.fullmatch(rule)):
            raise InputError(
                f"--where is {rule!r}.", "Write it like size=1, site=A,B or 'age>=65'."
            )
        name, relation, value = (part.strip() for part in parts.groups())
        if table.resolve(name) in map(table.resolve, roles.outcomes):
            problem = "Choosing episodes by their actions or outcomes would bias every estimate."
            cure = "Use --where only on what was known before the first action."
            raise InputError(problem, cure, file=table.name, column=name)
        kept = _holds(table, name, relation, value)[episodes.first_rows]
        if not kept.any():
            raise NoEpisodeError(f"No episode has {rule}.", "Loosen --where.", file=table.name)
        counts = f"{kept.sum():,} of {len(kept):,} " if table.unmatched is None else ""
        notes.append(
            f"Only the {counts}episodes with {rule} count, so the answer "
            f"is about such episodes alone, and {name} must be fixed before the first action."
        )
        episodes = episodes.keep(kept)
    return episodes


def _holds(table: Source, name: str, relation: str, value: str) -> Bools:
    if relation not in _COMPARISONS:
        codes, labels = table.column(name).labels
        wanted = {_label(table, name, item) for item in value.split(",")}
        return np.array([label in wanted for label in labels])[codes] != (relation == "!=")
    try:
        limit = float(value)
    except ValueError:
        raise InputError(f"--where compares {name} with {value!r}.", "Give a number.") from None
    return _COMPARISONS[relation](table.numbers(name), limit)


def _label(table: Source, name: str, typed: str) -> str:
    """A label that the column holds. Any other is more likely a slip than meant."""
    labels = table.column(name).labels[1]
    for label in (typed.strip(), shortest(typed.strip())):
        if label in labels or not label:
            return label
    problem = f"No row has the value {typed.strip()!r}."
    error = InputError(problem, suggest(typed, labels[:1000]), file=table.name, column=name)
    if table.unmatched is None:
        raise error
    table.unmatched.append(error)
    return typed.strip()
