"""--recode and --where: the two edits that a raw export most often needs. Both leave a note."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import isfinite

from armor.errors import InputError, suggest
from armor.kernel.arrays import Bools
from armor.logs.episodes import Episodes
from armor.logs.options import Reading
from armor.logs.periods import DAY
from armor.logs.roles import Roles
from armor.policies.holdout import HELD_OUT, SHARE
from armor.policies.scope import COMPARISONS, Condition
from armor.tables.labels import KeyIndex, find_name, folded, shortest
from armor.tables.source import Edited, Source
from armor.tables.spellings import typed_column
from armor.tables.times import seconds_of, times_in

_CONDITION = re.compile(r"([^=!<>]+)(<=|>=|!=|==|=|<|>)(.*)", re.DOTALL)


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


def restricted(
    episodes: Episodes, roles: Roles, rules: str | Sequence[str] | None, notes: list[str]
) -> tuple[Episodes, tuple[Condition, ...]]:
    """The episodes that `--where` keeps, and the scope of a policy that is tested on them.

    An episode is judged by its first step, since later ones depend on the actions taken.
    """
    table, scope = episodes.table, []
    for rule in _listed(rules):
        condition = _condition(table, roles, rule)
        name, holds = condition.column, _holds(table, condition)
        kept = holds[episodes.first_rows]
        if not kept.any():
            raise NoEpisodeError(f"No episode has {rule}.", "Loosen --where.", file=table.name)
        counts = f"{kept.sum():,} of {len(kept):,} " if table.unmatched is None else ""
        notes.append(
            f"Only the {counts}episodes with {rule} count, so the answer "
            f"is about such episodes alone, and {name} must be fixed before the first action."
        )
        if (holds[episodes.origin] != episodes.spread(kept)).any():
            # Judged step by step, episodes would change policy midway, which was never tested.
            text = f"{rule} at their first step (give that value at every step, as first_{name})"
            condition = replace(condition, column=f"first_{name}", text=text)
        if condition.is_date:
            text = f"{condition.text} (to pick a period instead, give --time {name})"
            condition = replace(condition, text=text)
        if not _picks_part_of_the_log(table, roles, name):
            scope.append(condition)
        episodes = episodes.keep(kept)
    return episodes, tuple(scope)


def _picks_part_of_the_log(table: Source, roles: Roles, name: str) -> bool:
    """Whether the column says when or how a row was logged, rather than whom it is about."""
    columns = filter(None, (roles.time, roles.episode, roles.step, HELD_OUT, SHARE))
    return folded(name) in {*map(folded, columns)} - {*map(folded, roles.state)}


def _condition(table: Source, roles: Roles, rule: str) -> Condition:
    if not (parts := _CONDITION.fullmatch(rule)):
        raise InputError(f"--where is {rule!r}.", "Write it like size=1, site=A,B or 'age>=65'.")
    name, relation, value = (part.strip() for part in parts.groups())
    if table.resolve(name) in map(table.resolve, roles.outcomes):
        problem = "Choosing episodes by their actions or outcomes would bias every estimate."
        cure = "Use --where only on what was known before the first action."
        raise InputError(problem, cure, file=table.name, column=name)
    name = find_name(name, roles.state) or table.resolve(name)
    condition = Condition(text=rule, column=name, relation="=" if relation == "==" else relation)
    if relation in COMPARISONS:
        return _comparison(table, condition, value)
    labels = tuple(dict.fromkeys(_label(table, name, item) for item in value.split(",")))
    index = KeyIndex([(label,) for label in labels])
    alike = (label for label in table.column(name).labels[1] if index.find((label,)) >= 0)
    return replace(condition, labels=labels, others=tuple(sorted({*alike} - {*labels})))


def _comparison(table: Source, condition: Condition, value: str) -> Condition:
    problem = f"--where compares {condition.column} with {value!r}."
    with suppress(ValueError):
        if isfinite(float(value)):
            return replace(condition, limit=float(value))
    if not re.search(r"\d[-/.]\d+[-/.]\d|\d[-/., ]+[^\W\d]|[^\W\d][-/., ]+\d", value):
        raise InputError(problem, "Give a number, or a date like 2024-02-01.")
    if table.column(condition.column).numbers is not None:
        raise InputError(problem, "The column holds numbers, so give a number.")
    relation, limit = condition.relation, seconds_of(value)
    if ":" not in value and relation in ("<=", ">"):  # a date stands for its whole day
        relation, limit = "<" if relation == "<=" else ">=", limit + DAY
    return replace(condition, relation=relation, limit=limit, is_date=True)


def _holds(table: Source, condition: Condition) -> Bools:
    """As `condition.holds`, for numbers and dates in any spelling."""
    name = condition.column
    if compare := COMPARISONS.get(condition.relation):
        values = times_in(table, name, exact=True) if condition.is_date else table.numbers(name)
        return compare(values, condition.limit)
    return condition.holds(table.select([name]))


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
