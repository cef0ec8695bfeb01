import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from armor.kernel.arrays import mix
from armor.tables.columns import column_of
from armor.tables.ids import IdColumn, hashes_of, ranks_of
from armor.tables.labels import labels_of, rank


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
    labels = labels_of(labels)
    order = np.argsort(ranks_of(column_of(labels)))
    assert [labels[row] for row in order] == sorted(labels, key=rank)


@settings(max_examples=300)
@given(
    st.lists(
        st.lists(st.sampled_from(["user-0", "a", "b" * 7, "1"]), max_size=5).map("".join),
        min_size=1,
    )
)
def test_fixed_ids_behave_like_any_other_text(ids):
    ids = [f"order-{text}" for text in ids]
    fixed, plain = IdColumn(np.array(ids, dtype="S")), column_of(ids)
    assert (fixed.labels[0].tolist(), fixed.labels[1]) == (
        plain.labels[0].tolist(),
        plain.labels[1],
    )
    assert (hashes_of(fixed) == hashes_of(plain)).all()
