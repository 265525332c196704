"""Lesson 11's dispatch with streaming, the tool runner and the Agent SDK, from its own cells."""

import json
import os
import re
import subprocess
import sys
import threading
from importlib.util import find_spec

import pytest

from autograder.course import LESSONS
from autograder.notebooks.assignments import source_of
from cleanwindow import connect
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Call, Reply
from cleanwindow.mock.server import MockServer
from cleanwindow.scripts.guide import guide
from cleanwindow.testing import LeakProbe

NOTEBOOK = json.loads((LESSONS / "11-your-agent.ipynb").read_bytes())
CELLS = {cell["id"]: source_of(cell) for cell in NOTEBOOK["cells"]}
GREP = Call("grep", {"pattern": "payment"})
SCOUT = Call("Agent", {"description": "Search", "prompt": "Read it.", "subagent_type": "scout"})


@pytest.fixture
def lesson(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for cell in ("setup", "streaming", "runner"):
        exec(CELLS[cell], names)
    return names


@pytest.fixture(params=["streaming_subagent", "runner_subagent"])
def dispatch(request, lesson):
    return lambda client, task: lesson[request.param](client, task, lesson["toolbox"])


@pytest.mark.filterwarnings("error:No leak in")
def test_the_probe_finds_no_leak(dispatch):
    probe = LeakProbe()
    probe.assert_no_leaks(
        lambda history, task: dispatch(probe.client, task),
        calls={"grep": GREP.input, "read_file": {"path": "billing.py"}},
    )


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply("Half of it", stop_reason="max_tokens"), "max_tokens"),
        (Reply("Half of it", calls=[GREP], stop_reason="max_tokens"), "max_tokens"),
        (Reply("Half of it", calls=[GREP]), "max_turns"),
        (Reply(stop_reason="refusal"), "refusal"),
        (Reply(), "No answer"),
    ],
)
def test_an_unfinished_subagent_gives_a_notice(dispatch, reply, reason):
    notice = dispatch(connect(script=lambda request: reply), "Look.")
    assert reason in notice and "Half" not in notice


def test_it_answers_and_the_agents_budget_counts_it(dispatch, lesson):
    meter = lesson["load_agent"]().Meter()
    summary = dispatch(connect(script=guide).with_middleware(meter), lesson["QUESTION"])
    assert "billing.py:2, in renew" in summary
    assert meter.spent > 0 and len(meter.subagent_windows) == 2


def is_scout(body):
    return "You search code." in str(body.get("system"))


def ask(script, tmp_path):
    """Runs the lesson's program. Gives the process, and all that each of the two agents sent."""
    if not find_spec("claude_agent_sdk") and not os.environ.get("CI"):
        pytest.skip('needs pip install -e ".[frameworks]"')
    (tmp_path / "ask.py").write_text(re.search(r"(?s)```python\n(.*)```", CELLS["agent-sdk"])[1])
    api = MockAPI(script)
    with MockServer(api.handle) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {
            "HOME": str(tmp_path),
            "TMPDIR": str(tmp_path),
            "PATH": os.defpath,
            "ANTHROPIC_BASE_URL": server.url,
            "ANTHROPIC_API_KEY": "placeholder",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "HTTPS_PROXY": server.url,  # A request for any other host is refused here.
            "NO_PROXY": "127.0.0.1",
        }
        command = [sys.executable, "ask.py", "project", "the-question"]
        try:
            done = subprocess.run(
                command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
            )
        finally:
            server.shutdown()

    exchanges = api.ledger.exchanges
    assert [each["error"] for each in exchanges if each["error"]] == []
    main = str([each["request"] for each in exchanges if not is_scout(each["request"])])
    scout = str([each["request"] for each in exchanges if is_scout(each["request"])])
    return done, main, scout


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "billing.py").write_text("raw-text-of-the-file\n" * 300)
    (folder / ".env").write_text("KEY=made-up-secret\n")
    (tmp_path / "outside.txt").write_text("text-outside-the-folder\n")
    return folder


@pytest.mark.slow
def test_with_the_agent_sdk_only_the_summary_reaches_the_main_window(project, tmp_path):
    def script(request):
        if request.results:
            return Reply("the-summary" if is_scout(request.body) else "the-answer")
        if is_scout(request.body):
            paths = [project / "billing.py", project / ".env", tmp_path / "outside.txt"]
            reads = [Call("Read", {"file_path": str(path)}) for path in paths]
            return Reply("a-comment-on-the-way", calls=reads)
        return Reply(calls=[SCOUT])

    done, main, scout = ask(script, tmp_path)
    assert (done.returncode, done.stdout) == (0, "the-answer\n"), done.stderr
    assert "the-summary" in main and "the-question" not in scout
    for private in ("raw-text-of-the-file", "made-up-secret", "a-comment-on-the-way"):
        assert private in scout and private not in main
    assert "text-outside-the-folder" not in scout


@pytest.mark.slow
def test_with_the_agent_sdk_both_loops_stop_at_their_caps(project, tmp_path):
    def script(request):
        if is_scout(request.body):
            search = Call("Grep", {"pattern": "raw", "output_mode": "content", "head_limit": 2})
            return Reply("a-comment-on-the-way", calls=[search])
        return Reply(calls=[Call("Grep", {"pattern": "nothing"}) if request.results else SCOUT])

    done, main, scout = ask(script, tmp_path)
    assert done.returncode == 1 and done.stderr.startswith("No answer"), done.stderr
    assert "raw-text-of-the-file" in scout and "raw-text-of-the-file" not in main
    assert "a-comment-on-the-way" in main
