import json
import re

import mistune
import pytest

from autograder.course import COURSE, MAP_PAGE, lessons
from autograder.learner import launcher
from autograder.learner.copying import copy_course
from autograder.notebooks.assignments import source_of

LESSON, EXERCISE = lessons()[1].notebook, lessons()[1].assignment


def write(root, **texts):
    for name, text in texts.items():
        path = root / {"lesson": LESSON, "exercise": EXERCISE}[name]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def read(root):
    return [(root / name).read_text() for name in (LESSON, EXERCISE)]


@pytest.fixture
def folders(tmp_path):
    course, mine = tmp_path / "course", tmp_path / "mine"
    copy_course(COURSE, course)
    write(course, lesson="v1", exercise="v1")
    copy_course(course, mine)
    write(mine, exercise="my answer")
    return course, mine


def test_running_again_changes_nothing(folders):
    copied = copy_course(*folders)
    assert (copied.written, copied.outdated) == ([], [])
    assert read(folders[1]) == ["v1", "my answer"]


def test_an_upgrade_renews_only_untouched_files(folders):
    course, mine = folders
    write(course, lesson="v2", exercise="v2")
    for _ in range(2):
        assert copy_course(course, mine).outdated == [EXERCISE]
        assert read(mine) == ["v2", "my answer"]


def test_a_damaged_manifest_costs_no_work(folders):
    course, mine = folders
    (mine / ".clean-window" / "copied.json").write_text("{")
    write(course, lesson="v2", exercise="v2")
    copy_course(course, mine)
    assert read(mine) == ["v1", "my answer"]


def test_a_renamed_file_is_copied_afresh(folders):
    course, mine = folders
    (mine / EXERCISE).rename(mine / "kept.ipynb")
    assert copy_course(course, mine).written == [EXERCISE]


def test_a_folder_that_cannot_be_made_gets_one_line(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert launcher.main([str(tmp_path / "file"), "--copy-only"]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def prose_in(path):
    if path.suffix == ".md":
        return [path.read_text(encoding="utf-8")]
    cells = json.loads(path.read_bytes())["cells"]
    return [source_of(cell) for cell in cells if cell["cell_type"] == "markdown"]


def test_no_link_in_a_copy_is_dead(tmp_path):
    copy_course(COURSE, tmp_path)
    targets = {
        (path.parent / target).resolve()
        for path in [*tmp_path.glob("docs/*.md"), *tmp_path.rglob("*.ipynb")]
        for text in prose_in(path)
        for target in re.findall(r'(?:href|src)="(?!https?://)([^"#]+)', mistune.html(text))
    }
    assert {path.name for path in targets if not path.exists()} == {MAP_PAGE}
    assert {"live.md", "granite-3.3.jinja"} <= {path.name for path in targets}


def test_a_copy_with_only_notebooks_gains_the_rest_and_keeps_the_learners_files(tmp_path):
    added = [name for name in copy_course(COURSE, tmp_path).written if not name.endswith(".ipynb")]
    manifest = tmp_path / ".clean-window" / "copied.json"
    record = json.loads(manifest.read_bytes())
    for name in added:
        del record["digests"][name]
        (tmp_path / name).unlink()
    manifest.write_text(json.dumps(record))
    (mine := tmp_path / "docs" / "live.md").write_text("My notes.")

    copied = copy_course(COURSE, tmp_path)
    assert {*copied.written, "docs/live.md"} == set(added)
    assert "solutions/11-your-agent/agent.py" in copied.written
    assert (copied.outdated, mine.read_text()) == (["docs/live.md"], "My notes.")
