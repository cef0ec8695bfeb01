import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armor import InputError
from armor.tables.columns import column_of
from armor.tables.read import open_table
from armor.tables.write import write_table


@given(
    st.lists(
        st.tuples(st.text("a=+-@',;\"\n|é", max_size=5), st.floats(allow_infinity=False)),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(["csv", "tsv", "csv.gz", "parquet"]),
)
def test_what_is_written_reads_back(tmp_path_factory, rows, ending):
    path = tmp_path_factory.getbasetemp() / f"written.{ending}"
    texts, numbers = zip(*rows, strict=True)
    write_table(path, {"row": np.arange(len(rows)), "=text": texts, "number": np.array(numbers)})
    table = open_table(path)
    codes, labels = table.column("=text").labels
    assert [labels[code] for code in codes] == [text.strip() for text in texts]
    np.testing.assert_array_equal(table.numbers("number"), numbers)


def test_formulas_stay_text_and_numbers_stay_numbers(capsys):
    write_table(
        None, {"label": column_of(["=1+1", "-2", "@x"]), "n": np.array([-1.0, 0.5, np.nan])}
    )
    assert capsys.readouterr().out == "label,n\n'=1+1,-1\n-2,0.5\n'@x,\n"


def test_an_unknown_format_leaves_the_old_file(tmp_path):
    (tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(InputError, match="parquet"):
        write_table(tmp_path / "out.xlsx", {"a": [1]})
    assert (tmp_path / "out.xlsx").read_text() == "old"
