from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from armor.atomic import replacing_together

NAMES = ("policy", "verdict", "table", "report")


def write(folder, run, names=NAMES):
    with replacing_together(folder, NAMES) as drafts:
        for name in names:
            (drafts / name).write_text(run)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("stop", range(7))
def test_no_moment_shows_two_runs_and_a_stopped_run_leaves_a_whole_set(stop, tmp_path, monkeypatch):
    write(tmp_path, "old")
    moments = []

    def watched(operation):
        def run(*arguments, **options):
            moments.append(contents(tmp_path))
            if len(moments) == stop + 1:
                raise KeyboardInterrupt
            return operation(*arguments, **options)

        return run

    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, watched(getattr(Path, name)))
    new = ("policy", "verdict", "report")
    if stop < 6:
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path, "new", new)
    else:
        write(tmp_path, "new", new)
    assert all("policy" in files and len(set(files.values())) == 1 for files in moments)
    assert contents(tmp_path) == dict.fromkeys(new, "new")
    assert len(list(tmp_path.iterdir())) == 3


def test_a_failure_while_drafting_changes_nothing(tmp_path):
    (tmp_path / "mine").write_text("mine")
    write(tmp_path, "old")
    with pytest.raises(ZeroDivisionError):
        write(tmp_path, "new", (NAMES[place // place] for place in (1, 0)))
    assert contents(tmp_path) == dict.fromkeys(NAMES, "old") | {"mine": "mine"}
    assert len(list(tmp_path.iterdir())) == 5


def test_runs_into_one_folder_take_turns(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda run: write(tmp_path, str(run), NAMES[: 2 + run % 3]), range(24)))
    files = contents(tmp_path)
    assert files == dict.fromkeys(NAMES[: 2 + int(files["policy"]) % 3], files["policy"])
