import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from armor import InputError, read_policy
from armor.policies.base import DEFER
from armor.policies.columns import ActionColumnPolicy
from armor.policies.read import write_policy_table

TABLE = {"age": [30, 30, 40], "action": ["a", "b", "b"], "probability": [0.25, 0.75, 1]}


def test_the_three_kinds_of_table():
    rows = {"age": [40, 30]}
    assert read_policy(TABLE).probabilities(rows).tolist() == [[0, 1], [0.25, 0.75]]
    assert read_policy({"age": [30, 40], "dose": [5, 10], "Notes": ["low", ""]}, action="dose").act(
        rows
    ).tolist() == [10, 5]
    assert read_policy({"offer": ["a"], "probability": [1]}).action_columns == ("offer",)
    thirds = read_policy({"action": [1, 2, 3], "probability": [0.33] * 3})
    np.testing.assert_allclose(thirds.probabilities(rows), 1 / 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probability": [0.25, 0.75, 0.9]}, r"row 3, column 'probability'.*age = 40 sum to 0\.9"),
        ({"probability": [0.5, 0.49, 1]}, r"sum to 0\.99"),
        ({"probability": [-0.25, 1.25, 1]}, r"row 1.*is -0\.25"),
        ({"probability": [0.25, None, 1]}, "row 2.*missing"),
        ({"action": ["a", "a", "b"]}, "row 2.*listed twice where age = 30"),
        ({"action": ["a", None, "b"]}, "row 2.*missing"),
        ({"probability": None}, "row 2.*second action.*'probability'"),
        ({"age": [], "action": [], "probability": []}, "no rows"),
    ],
)
def test_a_bad_table_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        read_policy(
            {name: values for name, values in (TABLE | change).items() if values is not None}
        )


def test_a_written_table_merges_its_fallbacks(tmp_path):
    last = read_policy({"action": ["(defer)"]})
    middle = replace(read_policy({"age": [30, 50], "action": ["=x", "=x"]}), fallback=last)
    own = read_policy(TABLE)
    policy = replace(own, table=own.table / 2, fallback=middle)
    assert write_policy_table(tmp_path / "policy.csv", policy)
    again, rows = read_policy(tmp_path / "policy.csv"), {"age": [30, 40, 50]}
    order = [again.keys.index(key) for key in policy.keys]
    assert DEFER in again.keys
    assert (again.probabilities(rows)[:, order] == policy.probabilities(rows)).all()


def test_a_policy_that_is_no_table_writes_nothing(tmp_path):
    column = ActionColumnPolicy(action_columns=("action",), own_keys=(("a",),), own_columns=("m",))
    for policy in (column, replace(read_policy(TABLE), fallback=column)):
        assert not write_policy_table(tmp_path / "policy.csv", policy)
    assert not list(tmp_path.iterdir())


def test_saved_policies_load_without_the_readers(tmp_path):
    read_policy(TABLE).save(tmp_path / "policy.npz")
    code = "import armor, sys; list(map(armor.read_policy, sys.argv[1:]))\n"
    code += "sys.exit(bool({'duckdb', 'narwhals', 'bs4'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code, *tmp_path.iterdir()]).returncode == 0
