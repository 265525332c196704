"""The reference agent.py, as its user runs it, against the mock over HTTP."""

import ast
import io
import logging
import os
import re
import subprocess
import sys
import types
from contextlib import ExitStack

import httpx2
import pytest
from support.loopback import serving

from autograder.learner.assembly import REFERENCE
from cleanwindow import MODEL
from cleanwindow.mock.script import Call, Failure, Reply
from cleanwindow.models import model_named
from cleanwindow.scripts.guide import guide
from cleanwindow.testing import TASK, LeakProbe

SECRET = "made-up-secret"
QUESTION = "Where do we retry failed payments?"


@pytest.fixture
def agent():
    module = types.ModuleType("agent")
    exec(compile(REFERENCE.read_bytes(), "agent.py", "exec"), vars(module))
    yield module
    module.log.setLevel(logging.NOTSET)


@pytest.fixture
def folder(tmp_path):
    project = tmp_path / "project"
    for name in (".env", ".git/config", "app/.keys/live", "../outside.txt", "node_modules/a.js"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(f"payment {SECRET}\n")
    (project / "image.png").write_bytes(f"\0payment {SECRET}".encode())
    (project / "app/billing.py").write_text("def renew():\n    retry(failed_payment)\n" * 40)
    return project


@pytest.fixture
def run(agent, folder, monkeypatch, capsys, caplog, tmp_path):
    """Runs the command, and gives all that it showed, and the server."""

    def run(*arguments, script=guide, typed="", key="placeholder", answer=None, **options):
        server = stack.enter_context(serving(script, **options))
        server.answer = answer or server.answer
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", key)
        monkeypatch.setattr(sys, "argv", ["agent.py", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        try:
            agent.main()
            last_words = None
        except SystemExit as stop:
            last_words = stop.code
            assert "\n" not in last_words
        shown = "\n".join([*caplog.messages, capsys.readouterr().out])
        return types.SimpleNamespace(shown=shown, error=last_words, server=server)

    with ExitStack() as stack:
        yield run


def test_it_is_short_and_needs_only_the_sdk():
    source = REFERENCE.read_text(encoding="utf-8")
    imports = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]
    packages = {ast.unparse(node).split()[1] for node in imports}
    assert packages - sys.stdlib_module_names == {"anthropic"}
    assert len(source.splitlines()) <= 250


def test_its_budget_is_a_dollar_on_the_courses_model(agent):
    prices = model_named(MODEL).prices
    assert agent.MODEL == MODEL and agent.BUDGET * prices.input / 1e6 == 1
    in_order = (prices.input, prices.cache_write, prices.cache_read, prices.output)
    assert list(agent.WEIGHTS.values()) == pytest.approx([p / prices.input for p in in_order])


def test_it_answers_with_caching_and_reports_the_servers_own_counts(run, folder):
    result = run(folder, "Where are `renew` and `failed_payment`?")
    ledger = result.server.mock.ledger
    assert result.error is None and "app/billing.py:2, in renew" in result.shown
    assert len(re.findall(r"(?m)^dispatch ", result.shown)) == 2
    assert all(body["cache_control"] for body in result.server.bodies)
    assert ledger.cache_read_tokens > 0

    def size(index):
        usage = ledger.replies[index]["usage"]
        return sum(count for name, count in usage.items() if name.endswith("input_tokens"))

    read, held = size(3) + size(6), size(7)
    assert f"read {read:,} tokens. The main window held at most {held:,}." in result.shown


def test_a_conversation_remembers_and_ends_with_its_input(run, folder):
    result = run(folder, typed=f"{QUESTION}\n\nAnd where is `renew`?\n")
    asked = [b["messages"][0]["content"] for b in result.server.bodies if "system" not in b]
    assert result.error is None and QUESTION in asked[-1] and "billing.py:2" in asked[-1]
    assert "I searched for renew." in result.shown


@pytest.mark.skipif(os.name == "nt", reason="it makes links and a pipe")
def test_nothing_hidden_binary_or_outside_is_ever_read(agent, folder):
    (folder / "to-env").symlink_to(folder / ".env")
    (folder / "to-outside").symlink_to(folder.parent / "outside.txt")
    (folder / "up").symlink_to(folder.parent)
    (folder / "loop").symlink_to(folder / "loop")
    os.mkfifo(folder / "pipe")
    tools = agent.Toolbox(folder)
    paths = [".env", "app/../.env", ".git/config", "app/.keys/live", "../outside.txt", "image.png"]
    paths += ["to-env", "to-outside", "up/outside.txt", "loop", "pipe", "node_modules/a.js", "app"]
    for path in [*paths, str(folder.parent / "outside.txt"), "a\0b", "", "x" * 5000]:
        assert tools.run("read_file", {"path": path}).startswith("Error: "), path
    assert SECRET not in tools.run("grep", {"pattern": "."})
    assert "app/billing.py:2:" in tools.run("grep", {"pattern": "RETRY"})


def test_a_folder_below_a_hidden_one_can_be_read(agent, folder):
    assert SECRET in agent.Toolbox(folder / ".git").run("read_file", {"path": "config"})


def test_long_output_is_cut_and_the_rest_can_be_reached(agent, folder):
    (folder / "long.py").write_text("".join(f"value_{n} = 0\r\n" for n in range(1, 5001)))
    (folder / "wide.js").write_text("x" * 9999)
    tools = agent.Toolbox(folder)
    for call in (("grep", {"pattern": "value"}), ("read_file", {"path": "long.py"})):
        output = tools.run(*call)
        assert "[Cut here." in output and len(output) < agent.LONGEST_OUTPUT + 100
    assert "long.py:4000:value_4000 = 0\n" in tools.run("read_file", {"path": "long.py:4000"})
    assert tools.run("read_file", {"path": "wide.js"}).endswith("x [cut]\n")


@pytest.mark.parametrize(
    ("name", "input"),
    [("grep", {"pattern": "("}), ("grep", {}), ("grep", {"pattern": 7}), ("bash", {"run": "ls"})],
)
def test_a_bad_call_gives_the_subagent_one_line(agent, folder, name, input):
    assert re.fullmatch(r"Error: .+", agent.Toolbox(folder).run(name, input))


def test_a_missing_folder_or_key_is_named_and_nothing_is_sent(run, folder):
    assert "no folder" in run(folder / "absent", QUESTION).error
    result = run(folder, QUESTION, key="")
    assert "ANTHROPIC_API_KEY" in result.error and not result.server.requests


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"script": lambda request: Failure(401, "invalid x-api-key")}, "invalid x-api-key"),
        ({"window": 50}, "prompt is too long"),
        ({"answer": lambda request: httpx2.Response(404, text="<p>\nNot here</p>")}, "Not here"),
    ],
)
def test_a_failed_request_gives_one_line(run, folder, options, says):
    assert says in run(folder, QUESTION, **options).error


def test_a_subagent_whose_window_is_full_does_not_end_the_run(run, folder):
    result = run(folder, QUESTION, window=800)
    assert result.error is None and "The subagent failed" in result.shown


def endless(request):
    name, key = ("dispatch", "task") if "dispatch" in request.tools else ("grep", "pattern")
    return Reply(calls=[Call(name, {key: "retry"})])


@pytest.mark.parametrize("streams", [False, True])
def test_it_stops_at_its_budget(run, agent, folder, streams):
    def streaming_turn(client, history, question, tools):
        hello = [{"role": "user", "content": question * 100}]
        for _ in range(100):
            with client.messages.stream(model=MODEL, max_tokens=99, messages=hello) as stream:
                assert stream.get_final_message().stop_reason

    agent.BUDGET, agent.main_turn = 5_000, streaming_turn if streams else agent.main_turn
    result = run(folder, QUESTION, script=endless)
    assert "budget of 5,000 tokens is spent" in result.error
    assert 0.01 <= result.server.mock.ledger.dollars < 0.02


def test_the_probe_finds_no_leak(agent, folder):
    probe = LeakProbe()
    probe.assert_no_leaks(
        lambda prompt: agent.main_turn(probe.client, [], prompt, agent.Toolbox(folder)),
        main_calls={"dispatch": {"task": TASK}},
        calls={"grep": {"pattern": "retry"}, "read_file": {"path": "app/billing.py"}},
    )


@pytest.mark.skipif(os.name == "nt", reason="it stops the server with a signal")
def test_it_runs_on_autograder_serve_which_then_draws_the_windows(folder):
    command = [sys.executable, "-m", "autograder", "serve"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            printed = "".join(server.stdout.readline() for _ in range(6))
            variables = dict(re.findall(r"export (\w+)=(\S+)", printed))
            url = variables["ANTHROPIC_BASE_URL"]
            assert url.startswith("http://127.0.0.1:")
            with httpx2.Client(base_url=url, trust_env=False) as http:
                assert http.post("/v1/messages", content=b"{").status_code == 400
                assert http.get("/v1/models").status_code == 404
            asked = [sys.executable, REFERENCE, folder, QUESTION]
            for _ in range(2):
                run = subprocess.run(asked, env=os.environ | variables, capture_output=True)
        finally:
            server.terminate()
        drawn = server.stdout.read()
    assert run.returncode == server.returncode == 0 and b"billing.py:2, in renew" in run.stdout
    assert re.findall(r"(\w+ \d) +\|", drawn) == ["main 1", "subagent 1", "main 2", "subagent 2"]
