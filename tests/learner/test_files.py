import errno
from pathlib import Path

import pytest

from autograder.files import write_whole


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EACCES])
def test_a_failed_write_names_the_file_and_leaves_only_the_old_one(tmp_path, monkeypatch, code):
    def write_a_part(path, content):
        path.write_text("n")
        raise OSError(code, "refused", str(path))

    path = tmp_path / "grades.csv"
    write_whole(path, b"old")
    monkeypatch.setattr(Path, "write_bytes", write_a_part)
    with pytest.raises(OSError) as raised:
        write_whole(path, b"new")
    assert (raised.value.errno, raised.value.filename) == (code, str(path))
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == {path: b"old"}


def test_two_writers_at_once_do_not_share_a_partial_file(tmp_path, monkeypatch):
    def overtaken(partial, target):
        monkeypatch.undo()
        write_whole(target, b"second")
        partial.replace(target)

    path = tmp_path / "progress.json"
    monkeypatch.setattr(Path, "replace", overtaken)
    write_whole(path, b"first")
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == {path: b"first"}
