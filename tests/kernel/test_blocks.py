from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armor.kernel.betting import betting_lower_bound
from armor.kernel.blocks import CompressedScores


def joined(scores, cuts):
    edges = sorted({0, *cuts, len(scores)})
    return reduce(
        add,
        (CompressedScores(len(scores), a, scores[a:b]).compressed() for a, b in pairwise(edges)),
    )


def assert_same_blocks(first, second):
    for one, other in zip(first.blocks, second.blocks, strict=True):
        assert (one.size, one.total) == (other.size, pytest.approx(other.total))
        np.testing.assert_allclose(one.values, other.values)
        np.testing.assert_allclose(one.counts, other.counts)


@given(st.integers(1, 6000), st.lists(st.floats(0, 1), max_size=12))
def test_stretches_join_into_the_whole_wherever_they_are_cut(size, shares):
    scores = np.random.default_rng(size).exponential(size=size)
    assert_same_blocks(
        joined(scores, [int(share * size) for share in shares]), CompressedScores.of(scores)
    )


def test_blocks_of_several_pieces_keep_their_mean_and_cost_little_wealth():
    scores = np.random.default_rng(0).lognormal(0, 1.5, 2_000_000)
    whole, start = CompressedScores.of(scores), 0
    assert_same_blocks(joined(scores, [5, 70_001, 70_002, 1_234_567]), whole)
    assert max(block.size for block in whole.blocks) > 2**16
    for block in whole.blocks[:20]:
        own, start = scores[start : start + block.size], start + block.size
        assert block.values @ block.counts == pytest.approx(own.sum())
        lost = np.log1p(1e-3 * own).sum() - np.log1p(1e-3 * block.values) @ block.counts
        assert 0 <= lost < 0.01 * 1e-6 / 2 * (own @ own)
    bound = betting_lower_bound(whole, floor=0, delta=0.05, mean_range=(0, 10))
    assert 1.2 < (scores.mean() - bound) / (scores.std() / len(scores) ** 0.5) < 2.2


def test_scores_with_a_stretch_missing_gives_no_bound():
    with pytest.raises(ValueError, match="shorter"):
        betting_lower_bound(
            CompressedScores(500, 0, np.ones(400)), floor=0, delta=0.05, mean_range=(0, 1)
        )
