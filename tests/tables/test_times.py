from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from armor import InputError
from armor.tables.read import open_table
from armor.tables.times import seconds_of, times_in

MOMENTS = [datetime(2024, 2, 1, 15, 30, tzinfo=UTC), datetime(2023, 12, 25, 9, 5, tzinfo=UTC)]
SECONDS = [moment.timestamp() for moment in MOMENTS]


def times(values):
    return times_in(open_table({"t": values}), "t").tolist()


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d-%b-%Y %H:%M:%S",
        "%B %d, %Y %H:%M",
    ],
)
def test_date_spellings(layout):
    assert times([moment.strftime(layout) for moment in MOMENTS]) == SECONDS


def test_zones_and_typed_columns():
    zoned = ["2024-02-01 17:30:00+02:00", "2023-12-25T09:05:00Z"]
    for frame in (pd.DataFrame, pl.DataFrame):
        for values in (MOMENTS, zoned):
            assert times_in(open_table(frame({"t": values})), "t").tolist() == SECONDS
    assert np.isnan(times(["2024-01-01", ""])[1])


def test_an_order_that_depends_on_the_spelling_is_refused():
    with pytest.raises(InputError, match=r"row 1.*'01/02/2024' is ambiguous"):
        times(["01/02/2024", "02/01/2024"])
    with pytest.raises(InputError, match=r"row 2.*'soon' is not a date"):
        times(["13/02/2024", "soon"])
    first, second = times(["01/02/2024", "01/03/2024"])
    assert first < second


@pytest.mark.parametrize("layout", ["%y-%m-%d", "%d%m%Y", "%m%d%Y", "%d%b%Y", "%d%b%y:%H:%M:%S"])
def test_dates_that_do_not_sort_as_text(layout):
    days = [datetime(2024, month, day, tzinfo=UTC) for month, day in [(1, 31), (2, 1), (2, 2)]]
    assert times([day.strftime(layout) for day in days]) == [day.timestamp() for day in days]


def test_other_numbers_stay_numbers():
    for numbers in ([20240131, 20240201], [1012024, 99999999], [1.5, 3]):
        assert times(numbers) == numbers


def test_one_date_must_be_unambiguous():
    assert seconds_of("1 Feb 2024 15:30") == seconds_of("2024-02-01 15:30") == SECONDS[0]
    for text in ("01/02/2024", "soon"):
        with pytest.raises(InputError, match=f"^'{text}' is"):
            seconds_of(text)
