"""Columns that the user did not declare, and that may tie episodes together."""

import re

import numpy as np

from armor.kernel.arrays import Ints
from armor.logs.suggestions import words_of
from armor.tables.columns import Column
from armor.tables.source import Source

_MOST_COLUMNS = 20  # of each kind
_UNIT_WORDS = re.compile(
    r"uid|uuid|guid|cookie|user|customer|client|patient|student|person|member|visitor|email|"
    r"account|household|family|school|class|clinic|hospital|site|store|shop|session"
)
_ID_WORDS = re.compile(r"ids?|key|no|number|hash")
# These are settled before any action, so none can be a step on the way from it to the reward.
_CONTEXT_WORDS = re.compile(
    r"platform|device|os|browser|country|region|market|city|locale|language|segment|cohort|gender|"
    r"sex|stratum|site|clinic|hospital|school|store|centre|center|batch|wave|phase|weekday|"
    r"channel|source|mobile|app"
)
# What an action fixes looks like a unit that fixed the action.
_ACTION_WORDS = re.compile(
    r"action|treatment|arm|variant|offer|message|creative|template|campaign|ad|item|article|sku|"
    r"product|coupon|discount|price|cost|spend|amount|dose|drug|content|line|proposed"
)


def is_named_as_unit(name: str) -> bool:
    """As `user`, `patient_id` and `device_id` are, and `banner_id` and `user_age` are not."""
    *before, last = words_of(name) or [""]
    if not _ID_WORDS.fullmatch(last):
        return bool(_UNIT_WORDS.fullmatch(last))
    return not before or before[-1] == "device" or bool(_UNIT_WORDS.fullmatch(before[-1]))


def is_named_as_id(name: str) -> bool:
    return any(map(_ID_WORDS.fullmatch, words_of(name)[-1:]))


def is_named_as_context(name: str) -> bool:
    words = [word for word in words_of(name) if word not in ("id", "name", "type", "code")]
    return any(map(_CONTEXT_WORDS.fullmatch, words[-1:]))


def id_like(table: Source, used: set[str]) -> list[str]:
    """The columns that may name a unit. Exports put them first or last."""
    names = [name for name in table.names if name and name not in used]
    named = [name for name in names if is_named_as_unit(name) or is_named_as_context(name)]
    others = [name for name in names if not any(map(_ACTION_WORDS.fullmatch, words_of(name)))]
    ids = [name for name in others if is_named_as_id(name)]
    half = _MOST_COLUMNS // 2
    return list(dict.fromkeys([*[*named, *ids][:_MOST_COLUMNS], *others[:half], *others[-half:]]))


def is_measured(column: Column) -> bool:
    numbers = column.numbers
    return numbers is not None and bool(np.any(numbers > np.floor(numbers)))


def has_placeholder(ids: Ints) -> bool:
    """Whether so many share one value that it names no unit."""
    return bool(np.bincount(ids).max() > len(ids) / 4)
