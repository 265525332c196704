import pytest

from cleanwindow import Toolbox, ToolError
from cleanwindow.projects.scratch import MemoryToolbox
from cleanwindow.tools.toolbox import MOST_LINES


@pytest.fixture
def tools(tmp_path):
    files = {
        "outside.txt": "needle",
        "project/a.py": "one\nneedle\nthree\n",
        "project/pkg/b.py": "needle\r\n",
        "project/.env": "needle",
        "project/.git/config": "needle",
        "project/image.bin": "needle\0",
        "project/long.txt": "line\n" * 1000,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, newline="")
    links = {"out.txt": "../outside.txt", "up": "..", "env.txt": ".env", "loop": "loop"}
    for name, target in links.items():
        (tmp_path / "project" / name).symlink_to(target)
    return Toolbox(tmp_path / "project")


def test_list_grep_and_read(tools):
    assert tools.run("list_files", {}) == "a.py\nimage.bin\nlong.txt\npkg/b.py"
    assert tools.run("grep", {"pattern": "needle$"}) == "a.py:2:needle\npkg/b.py:1:needle"
    assert tools.run("grep", {"pattern": "needle", "path": "pkg"}) == "pkg/b.py:1:needle"
    assert tools.run("grep", {"pattern": "absent"}) == "No matches."
    assert tools.run("read_file", {"path": "a.py", "start": 2, "lines": 1}) == "2\tneedle"


def test_long_output_is_cut_and_says_so(tools):
    lines = tools.run("grep", {"pattern": "line"}).splitlines()
    assert lines[MOST_LINES:] == [f"[Cut off after {MOST_LINES} lines.]"]


@pytest.mark.parametrize(
    "path",
    [
        "../outside.txt",
        "out.txt",
        "up/outside.txt",
        ".env",
        "env.txt",
        ".git/config",
        "loop",
        "\0",
        3,
    ],
)
@pytest.mark.parametrize("name, rest", [("read_file", {}), ("grep", {"pattern": "needle"})])
def test_dotfiles_and_the_outside_do_not_exist(tools, name, rest, path):
    with pytest.raises(ToolError, match="There is no"):
        tools.run(name, {"path": path, **rest})


@pytest.mark.parametrize(
    "name, arguments, cause",
    [
        ("write_file", {}, "no tool 'write_file'"),
        ("grep", {}, "pattern"),
        ("grep", {"pattern": "("}, "Bad pattern"),
        ("read_file", {"path": "pkg"}, "not a file"),
        ("read_file", {"path": "image.bin"}, "not a text file"),
        ("read_file", {"path": "a.py", "start": 0}, "from 1 up"),
    ],
)
def test_a_bad_call_names_its_cause(tools, name, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        tools.run(name, arguments)


@pytest.mark.parametrize(
    "path", [".", "", "./", "a", "a/", "./a/b", "a/../z.py", "a/b/c.py", "a/b/c", "..", "/", 7]
)
def test_files_in_memory_read_as_they_do_in_a_folder(path):
    names = ["z.py", "a/b/c.py", "a/z.py", "a-b/c.py", "ab.py", "a/empty.py"]
    in_memory = MemoryToolbox({name: "" if "empty" in name else f"x\n{name}\n" for name in names})

    def outcome(tools, name, **input):
        try:
            return tools.run(name, input | {"path": path})
        except ToolError:
            return None

    for name, input in ("list_files", {}), ("grep", {"pattern": "py"}), ("read_file", {}):
        on_disk = outcome(Toolbox(in_memory.folder), name, **input)
        assert outcome(in_memory, name, **input) == on_disk


@pytest.mark.parametrize("path", ["no-such-folder", "~typo/project", __file__])
def test_a_mistyped_folder_is_named_in_one_line(path):
    with pytest.raises(OSError) as caught:
        Toolbox(path)
    (line,) = caught.value._render_traceback_()
    assert path in line
