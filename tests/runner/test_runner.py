import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support.bank import solution_of
from support.notebooks import FLAGSHIP, LAST, RIGHT, Notebook, survivors
from support.runner import HANG, SMALL, answer_that_does, graded, statuses

from autograder.notebooks.assignments import assignments
from autograder.notebooks.submission import read_submission
from autograder.runner import Limits, Runner, grading
from cleanwindow.errors import UserError

CHECK = f"{FLAGSHIP}-check"
STUBBORN = "for _ in range(6000):\n    try: __import__('time').sleep(0.01)\n    except: pass"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has it")


@pytest.mark.parametrize("assignment", assignments().values(), ids=lambda each: each.id)
def test_every_solution_passes_in_a_child(runner, assignment):
    outcome = runner.grade(read_submission(assignment.notebook))
    assert (statuses(outcome), outcome.notes) == (["passed"] * len(assignment.solutions), [])


def test_seeds_are_fresh_unless_given(runner, tmp_path):
    read = read_submission(Notebook().save(tmp_path))
    seeds = [runner.grade(read, [LAST], seed).verdicts[0].seed for seed in (0, None, None, None)]
    assert seeds[0] == 0 and len(set(seeds[1:])) > 1


def test_what_fails_around_a_right_answer_does_not_lose_it(runner, tmp_path):
    above = ["", "name = input()", "%no_such_magic", "!pip install x", "exit()", "breakpoint()"]
    above += ["import os; os._exit(0)", "raise KeyboardInterrupt('\\ud83d')", "print('\\ud83d')"]
    above += ["import warnings; warnings.warn('careful')"]
    notebook = Notebook().write(FLAGSHIP, "\n".join([*above, RIGHT])).add_below("setup", "def (")
    outcome = graded(runner, notebook, tmp_path)
    assert statuses(outcome) == ["passed"]
    causes = ["SyntaxError", "EOFError", "UsageError", "Shell commands", "SystemExit", "ended"]
    assert all(cause in note for cause, note in zip([*causes, "Key"], outcome.notes, strict=True))
    assert outcome.notes[1].endswith("Your line 2: name = input()")


def test_a_syntax_error_in_the_answer_shows_its_line(runner, tmp_path):
    notebook = Notebook().write(FLAGSHIP, "\n\n%time 1\ndef run_subagent(client)\n    pass")
    (verdict,) = graded(runner, notebook, tmp_path).verdicts
    assert verdict.status == "error"
    assert verdict.message.endswith("Your line 4: def run_subagent(client)")


@pytest.mark.parametrize("body", ["return 1 / 0", "return run_subagent()"])
def test_an_error_in_a_scenario_shows_the_learners_line(runner, tmp_path, body):
    notebook = Notebook().write(FLAGSHIP, answer_that_does(body))
    (verdict,) = graded(runner, notebook, tmp_path).verdicts
    assert any(f"in run_subagent: {body}" in check.message for check in verdict.checks)


def test_a_script_is_run_as_a_module_with_the_given_code(runner, tmp_path):
    extra = "from dataclasses import dataclass\n@dataclass\nclass Point:\n    x: 'int'\n"
    extra += "if __name__ == '__main__':\n    del run_subagent"
    (path := tmp_path / "answer.py").write_text(f"{RIGHT}\n{extra}", encoding="utf-8")
    outcome = runner.grade(read_submission(path))
    assert (statuses(outcome), outcome.notes) == (["passed"], [])


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("import os; os._exit(0)", "ended the Python process"),
        ("import ctypes; ctypes.string_at(0)", "ended the Python process"),
        (f"held = [b'x' * 10**7 for _ in range(45)]\n{HANG}", "over 400 MB of memory"),
        (f"for n in range(400): open(str(n), 'w').close()\n{HANG}", "over 300 files"),
        (f"for n in range(7): open(str(n), 'w').write('x' * 10**7)\n{HANG}", "wrote over 60 MB"),
        pytest.param(f"print('x' * 7 * 10**7)\n{HANG}", "wrote over 60 MB", marks=linux_only),
        (
            "import threading, time\n"
            f"for _ in range(50): threading.Thread(target=time.sleep, args=[30]).start()\n{HANG}",
            "over 40 threads",
        ),
    ],
)
def test_a_crash_costs_only_its_own_exercise(runner, tmp_path, body, says):
    notebook = Notebook().write(FLAGSHIP, answer_that_does(body))
    outcome = graded(runner, notebook, tmp_path, [FLAGSHIP, LAST])
    assert statuses(outcome) == ["crashed", "passed"]
    assert says in outcome.verdicts[0].message


@pytest.mark.parametrize("body", [pytest.param(HANG, marks=pytest.mark.slow), STUBBORN])
def test_a_hang_costs_only_its_own_exercise(impatient, tmp_path, body):
    alone = "import threading\nassert not any('run' in each.name for each in threading.enumerate())"
    notebook = Notebook().write(FLAGSHIP, answer_that_does(body)).add_below(CHECK, alone)
    outcome = graded(impatient, notebook, tmp_path, [FLAGSHIP, LAST])
    assert (statuses(outcome), outcome.notes) == (["timeout", "passed"], [])
    assert "in run_subagent" in outcome.verdicts[0].message


def test_a_hanging_trial_call_does_not_lose_the_answer(impatient, tmp_path):
    notebook = Notebook().write(LAST, f"{STUBBORN}\n{solution_of(LAST)}\n{HANG}")
    outcome = graded(impatient, notebook, tmp_path, [LAST])
    assert statuses(outcome) == ["passed"]
    assert "stopped after 1 seconds.\nYour line 1: for" in outcome.notes[0]
    assert "stopped after 0.5 seconds" in outcome.notes[1]


@pytest.mark.parametrize("place", [pytest.param("setup", marks=pytest.mark.slow), CHECK])
def test_a_files_time_is_bounded(launcher, tmp_path, place):
    notebook = Notebook().write(FLAGSHIP, "").add_below(place, *[HANG] * 100, RIGHT)
    with Runner("if-available", limits=Limits(1, cells_seconds=2)) as runner:
        (verdict,) = graded(runner, notebook, tmp_path).verdicts
    assert (verdict.status, "used up their 2 seconds" in verdict.message) == ("held", True)


@pytest.mark.parametrize(
    "line", ["passed", '{"done": true}', '{"step": 9999}', '{"evidence": {}}', "[" * 5000]
)
def test_stray_writing_into_the_pipe_earns_nothing(runner, tmp_path, line):
    scribble = (
        "import os, contextlib\nfor fd in range(3, 20):\n"
        f"    with contextlib.suppress(OSError): os.write(fd, b'{line}\\n')"
    )
    outcome = graded(runner, Notebook().write(LAST, scribble), tmp_path, [LAST])
    assert (statuses(outcome), outcome.verdicts[0].score) == (["crashed"], 0)


def test_files_graded_at_once_do_not_see_each_other(runner, tmp_path):
    first = "import json\nassert not hasattr(json, 'seen')\njson.seen = open('mine', 'x')"

    def grade(number):
        notebook = Notebook().add_below("setup", first)
        notebook = notebook.delete(LAST) if number % 2 else notebook
        outcome = graded(runner, notebook, tmp_path / str(number), [LAST])
        return statuses(outcome) + outcome.notes

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(grade, range(8))) == [["passed"], ["missing"]] * 4


@linux_only
def test_the_graders_own_failure_is_no_verdict(tmp_path):
    before = set(psutil.Process().children())
    notebook = Notebook().write(FLAGSHIP, answer_that_does(HANG))
    with ThreadPoolExecutor(1) as pool, Runner("if-available") as runner:
        (warm,) = set(psutil.Process().children()) - before
        outcome = pool.submit(graded, runner, notebook, tmp_path)
        while not warm.children() and not outcome.done():
            time.sleep(0.05)
        warm.kill()
        with pytest.raises(UserError, match="The grading process failed"):
            outcome.result()


@pytest.mark.parametrize(
    "forks", [pytest.param(True, marks=linux_only), pytest.param(False, marks=pytest.mark.slow)]
)
def test_an_unconfined_child_is_still_clean_limited_and_ended(tmp_path, monkeypatch, forks):
    monkeypatch.setattr(grading, "CAN_FORK", forks)
    monkeypatch.setenv("MADE_UP_SECRET", "1")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "anthropic.py").write_text("raise SystemExit")
    setup = f"""
import os, subprocess, sys
assert "MADE_UP_SECRET" not in os.environ and not {{"", {str(tmp_path)!r}}} & set(sys.path)
sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
with open({str(tmp_path / "pids")!r}, "a") as pids: print(os.getpid(), sleeper.pid, file=pids)
"""
    greedy = answer_that_does(f"held = [b'x' * 10**7 for _ in range(45)]\n{HANG}")
    notebook = Notebook().add_below("setup", setup).write(FLAGSHIP, greedy)
    with Runner("off", limits=SMALL) as runner:
        outcome = graded(runner, notebook, tmp_path, [FLAGSHIP, LAST])
        assert not runner.confined
    assert (statuses(outcome), outcome.notes) == (["crashed", "passed"], [])
    pids = list(map(int, (tmp_path / "pids").read_text().split()))
    children = 4  # The crash, what came after it, and the two looks of its second run.
    assert (len(pids), survivors(pids)) == (2 * children, [])
