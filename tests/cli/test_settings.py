import json

import pytest


@pytest.fixture
def inspect(command, tmp_path):
    (tmp_path / "log.csv").write_text("a,b,offer,won,lost\n1,1,x,1,0\n2,2,y,0,1\n")

    def run(settings, *more):
        (tmp_path / "armor.toml").write_text(settings)
        return command(
            "inspect", tmp_path / "log.csv", "--config", tmp_path / "armor.toml", "--json", *more
        )

    return run


SETTINGS = """
state = ["a", "b"]
action = "offer"
reward = "lost"
return_range = [0, 1]
where = ["a>0", "b>0"]
markov = true

[inspect]
reward = "won"

[improve]
reward = "lost"
"""


def test_the_command_line_beats_a_commands_table_which_beats_the_top(inspect):
    roles = json.loads(inspect(SETTINGS).out)["roles"]
    assert (roles["state"], roles["reward"], roles["where"]) == (["a", "b"], "won", ["a>0", "b>0"])
    assert json.loads(inspect(SETTINGS, "--state", "b").out)["roles"]["state"] == ["b"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("detla = 0.01", "Did you mean 'delta'"),
        ("[inspect]\nmarkov = true", "no option 'markov'"),
        ("[improev]\ndelta = 0.01", "'improev'"),
        ("delta = small", "not TOML"),
        ('delta = "small"', "delta"),
        ('action = "\\u001b[2J"', "no such column"),
        ('delta = "\\u001b[2J"', "delta"),
    ],
)
def test_bad_settings_exit_with_2(inspect, settings, message):
    result = inspect(settings)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert "\x1b" not in result.err


def test_a_missing_file_or_an_unknown_option_exits_with_2(command):
    assert command("inspect", "log.csv", "--config", "absent.toml").code == 2
    assert command("inspect", "log.csv", "--nonsense").code == 2
    assert command("nonsense").code == 2
