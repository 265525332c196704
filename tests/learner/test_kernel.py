"""Checks in a real kernel, run as a notebook's editor runs them and as nbgrader does."""

import json

import pytest
from jupyter_client.manager import start_new_kernel
from nbgrader.validator import Validator
from support.bank import assignment_with, setup_of
from support.released import released_notebook

from autograder.learner import answers, progress

EXERCISE = "window-size"
CHECK = f'check("{EXERCISE}")'
STARTER = assignment_with(EXERCISE).starter(EXERCISE)
HELPER = "def cached(u):\n    return (u.cache_creation_input_tokens or 0) + read(u)"
RIGHT = """def window_size(usage):
    return usage.input_tokens + cached(usage)  # <b>
def peak_window_size(usages):
    return max(map(window_size, usages), default=0)"""


class Editor:
    def __init__(self, client):
        self.client = client

    def run(self, *cells):
        """Queue (id, source) pairs at once, as Run All does. Gives statuses, and all output."""
        for cell_id, code in cells:
            content = {"code": code, "silent": False, "stop_on_error": True}
            metadata = {"cellId": cell_id} if cell_id else {}
            request = self.client.session.msg("execute_request", content, metadata=metadata)
            self.client.shell_channel.send(request)
        statuses, outputs = [], []
        while len(statuses) < len(cells):
            if (reply := self.client.get_shell_msg(timeout=120))["msg_type"] == "execute_reply":
                statuses.append(reply["content"]["status"])
        while True:
            message = self.client.get_iopub_msg(timeout=120)
            outputs.append(message["content"])
            is_last = message["parent_header"].get("msg_id") == request["msg_id"]
            if is_last and message["content"].get("execution_state") == "idle":
                return statuses, json.dumps([each for each in outputs if "code" not in each])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "exercises" / "01-window").mkdir(parents=True)
    return tmp_path / "exercises" / "01-window"


@pytest.fixture
def editor(folder):
    manager, client = start_new_kernel(cwd=str(folder), startup_timeout=120)
    yield Editor(client)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_run_all_passes_unsolved_work_in_an_editor_and_nowhere_else(editor, tmp_path):
    assert editor.run(("setup", setup_of(EXERCISE)), ("a", "1 / 0"))[0] == ["ok", "error"]
    statuses, output = editor.run(
        ("agent-loop", "def agent_loop(:"),
        ("a", "agent_loop()"),
        (EXERCISE, STARTER),
        ("b", f"{CHECK}\nprint('rest of the cell')"),
        ("c", "print('next cell')"),
    )
    assert statuses == ["ok"] * 5
    for shown in ("SyntaxError", "NameError", "Not yet: 0 of 5", "next cell"):
        assert shown in output
    assert "rest of the cell" not in output
    assert progress.best_score(tmp_path, EXERCISE) is None

    editor.run((EXERCISE, STARTER.replace("usage.input_tokens", "None")), ("b", CHECK))
    assert progress.best_score(tmp_path, EXERCISE) == 0

    output = editor.run(("a", "check(2)"))[1]
    assert "name in quotes" in output and "Traceback" not in output

    assert editor.run((None, CHECK))[0] == ["error"]
    assert editor.run(("a", "raise KeyboardInterrupt"))[0] == ["error"]


def test_an_answer_that_passed_is_kept_and_offered_after_a_worse_edit(editor, tmp_path):
    editor.run(("a", "def broken(a, a): pass"))
    editor.run(
        ("a", "%%time\ndef read(u):\n    return u.cache_read_input_tokens or 0"),
        ("setup", setup_of(EXERCISE)),
        (EXERCISE, f"{RIGHT}\nreturn"),
        ("b", f"{HELPER}\n1 / 0\ndef cached(u): 'never ran'"),
        ("c", f"{CHECK}\ndef cached(u): 'ran too late'"),
    )
    program = answers.latest(tmp_path, EXERCISE).read_text()
    assert RIGHT in program.replace("\n\n\n", "\n") and HELPER in program
    assert "def read(u)" in program
    assert "ran" not in program

    assert "does not have" not in (tmp_path / "course-map.md").read_text(encoding="utf-8")
    editor.run(("c", HELPER), ("c", CHECK))  # The same answer, still not saved.
    assert "does not have" in (tmp_path / "course-map.md").read_text(encoding="utf-8")

    _, output = editor.run((EXERCISE, STARTER), ("c", CHECK))
    assert "You passed this before" in output
    assert "cached(usage)  # &lt;b&gt;" in output
    assert answers.latest(tmp_path, EXERCISE).read_text() == program


def test_validate_fails_untouched_work_and_does_not_mark_it_as_tried(folder, tmp_path):
    (folder / "a.ipynb").write_text(json.dumps(released_notebook("01-window")))
    failed = [cell["source"] for cell in Validator().validate(str(folder / "a.ipynb"))["failed"]]
    assert CHECK in failed
    assert not (tmp_path / ".clean-window").exists()
