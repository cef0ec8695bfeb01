import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from armor.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of other people's data, which the project does not ship."""
    folder = os.environ.get("ARMOR_DATA")
    if not folder or not Path(folder, "data").is_dir():
        pytest.skip("set ARMOR_DATA to the folder of public data")
    return Path(folder)


@pytest.fixture
def command(capsys):
    """Runs `armor` in this process and returns its exit code and output."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return SimpleNamespace(code=code, out=printed.out, err=printed.err)

    return run
