import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from armor.kernel.arrays import mix
from armor.tables.columns import column_of
from armor.tables.ids import hashes_of, ranks_of
from armor.tables.labels import rank
from armor.tables.packed import PackedColumn


def plain_hash(label):
    content = label.encode()
    value = mix(~np.array([len(content)], dtype=np.uint64))
    for start in range(0, len(content), 8):
        word = int.from_bytes(content[start : start + 8].rjust(8, b"\0"), "little")
        value = mix(value ^ np.uint64(word))
    return value[0]


@given(st.lists(st.text("abé日", min_size=1, max_size=20), min_size=1, max_size=6))
def test_a_labels_hash_ignores_its_neighbours(labels):
    assert hashes_of(column_of(labels)).tolist() == list(map(plain_hash, labels))


def test_whole_numbers_hash_alike_in_any_type():
    expected = mix(np.array([7, -3, 2**40]).astype(np.uint64))
    for values in ([7, -3, 2**40], [7.0, -3.0, 2.0**40, 0.5], ["7", "-3", str(2**40), "007", "x"]):
        hashes = hashes_of(column_of(values))
        assert (hashes[:3] == expected).all()
        assert len(set(hashes)) == len(values)


@given(st.lists(st.text("019-a", min_size=1, max_size=3), min_size=1, max_size=8))
def test_ranks_put_numbers_first_and_by_size(labels):
    assert [labels[row] for row in np.argsort(ranks_of(column_of(labels)))] == sorted(
        labels, key=rank
    )


@settings(max_examples=300)
@given(
    st.lists(
        st.lists(st.sampled_from(["user-0", "a", "b" * 7, "1"]), max_size=5).map("".join),
        min_size=1,
    )
)
def test_packed_ids_behave_like_any_other_text(ids):
    ids = [f"order-{text}" for text in ids]
    packed, plain = PackedColumn.of_ids(ids), column_of(ids)
    assert (packed.labels[0].tolist(), packed.labels[1]) == (
        plain.labels[0].tolist(),
        plain.labels[1],
    )
    assert (hashes_of(packed) == hashes_of(plain)).all()


@pytest.mark.parametrize(
    "odd", ["", "true", "1234567", "1.5e+10", " padded", "caf\u00e9-1", "two\nlines"]
)
def test_cells_that_need_tidying_are_not_packed(odd):
    assert PackedColumn.of_ids([odd, "order-1"]) is None
