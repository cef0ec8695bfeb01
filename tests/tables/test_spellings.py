import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armor.tables.spellings import NotANumberError, guarded, spelled_numbers, unguarded


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["Yes", "no", "Y", "FALSE", "1"], [1, 0, 1, 0, 1]),
        (["50%", "12.5 %", "0.25"], [0.5, 0.125, 0.25]),
        (["12,5%", "1"], [0.125, 1]),
        (["$1,234.50", "($20)", "-$3", "−4"], [1234.5, -20, -3, -4]),
        (["1.234,5 €", "2.000"], [1234.5, 2000]),
        (["1'000", "1\u202f000", "+.5", "2E3"], [1000, 1000, 0.5, 2000]),
        (["", "n/a", "NULL"], [np.nan] * 3),
    ],
)
def test_numbers_as_people_write_them(texts, values):
    np.testing.assert_array_equal(spelled_numbers(texts), values)


@pytest.mark.parametrize(
    "texts", [["1,234"], ["1,5", "2.5"], ["50%", "20"], ["1-2"], ["."], ["(3"]]
)
def test_unclear_numbers_are_refused(texts):
    with pytest.raises(NotANumberError):
        spelled_numbers(texts)


@given(st.lists(st.text("0123.,'e-+%$() ", max_size=7), max_size=3))
def test_any_text_gives_numbers_or_a_refusal(texts):
    try:
        assert len(spelled_numbers(texts)) == len(texts)
    except NotANumberError as error:
        assert set(error.places) <= set(range(len(texts)))  # noqa: PT017


@given(st.floats(-1e12, 1e12))
def test_grouped_numbers_round_trip_under_either_mark(value):
    text = f"{value:,.2f}"
    for spelled in (text, text.translate(str.maketrans(",.", ".,"))):
        assert spelled_numbers([spelled])[0] == float(f"{value:.2f}")


@given(st.text("'=+-@1a", max_size=5))
def test_guarding_a_formula_can_be_undone(label):
    assert unguarded(guarded(label)) == label
    assert not guarded(label).startswith(("=", "+", "@"))
