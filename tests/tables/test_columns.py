"""The short cuts of columns and keys give what the plain way would."""

import numpy as np
import pytest

from armor.tables import labels
from armor.tables.columns import NumberColumn, Rows, column_of
from armor.tables.labels import KeyIndex, label_of


def test_floats_are_spelled_as_one_by_one():
    rng = np.random.default_rng(0)
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-9, 22, 3000)
    values = np.concatenate([values, values.round(), [-0.0, np.nan, np.inf, 1e-3, 1e15, 1e16]])
    codes, spelled = NumberColumn(values).labels
    assert [spelled[code] for code in codes] == list(map(label_of, values))


@pytest.mark.parametrize("width", [0, 1, 4])
def test_each_row_is_in_the_group_of_its_labels(width):
    cells = np.random.default_rng(width).choice(["a", "b", "c"], (50, width)).tolist()
    columns = {str(place): column_of([row[place] for row in cells]) for place in range(width)}
    group, keys = Rows(columns, 50).groups()
    assert [keys[each] for each in group] == list(map(tuple, cells))
    assert list(keys) == sorted(set(keys))


def test_bare_words_are_found_as_any_label_is(monkeypatch):
    spellings = ["1", "1.0", "1,0", "1,000", "1000", "01", "NA", "", "true", "True", "e5", "a", "0"]
    rng, keys = np.random.default_rng(0), list(zip(spellings))
    known = [[keys[place] for place in rng.permutation(len(keys))[:4]] for _ in range(100)]
    quick = [list(map(KeyIndex(own).find, keys)) for own in known]
    assert quick == [KeyIndex(own).find_all(keys).tolist() for own in known]
    monkeypatch.setattr(labels, "_is_settled", lambda _: False)
    assert quick == [list(map(KeyIndex(own).find, keys)) for own in known]
