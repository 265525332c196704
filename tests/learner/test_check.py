import shutil
import socket
import threading
from dataclasses import replace

import pytest
from support.bank import assignment_with, grade, setup_of, solution_of

from autograder import check, draw_case, hint, release, show_fix
from autograder.judging.exercise import exercise_named
from autograder.judging.observe import observe
from autograder.judging.render import verdict_html, verdict_text
from autograder.judging.verdict import judge
from autograder.learner import progress
from autograder.learner.kernel import CheckFailed
from cleanwindow.errors import UserError

FLAGSHIP = "fake-isolation"
SOLUTION = solution_of(FLAGSHIP)
STARTER = assignment_with(FLAGSHIP).starter(FLAGSHIP)


def run_cells(answer):
    exec(f"{setup_of(FLAGSHIP)}\n{answer}\nassert check({FLAGSHIP!r}) is None", {})


def with_body(body):
    return f"{SOLUTION}\ndef run_subagent(*_, **__):\n    {body}"


@pytest.fixture
def work_in(tmp_path, monkeypatch):
    def change_to(folder):
        for each in (folder, "exercises/02-isolation"):
            (tmp_path / each).mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)

    return change_to


def test_check_raises_below_full_marks_and_keeps_the_best_score(work_in, tmp_path, capsys):
    work_in("exercises/02-isolation")
    for answer, best in [(STARTER, None), (SOLUTION, 10), (STARTER, 10)]:
        if answer == SOLUTION:
            run_cells(answer)
        else:
            with pytest.raises(CheckFailed) as failure:
                run_cells(answer)
            assert len(failure.value._render_traceback_()) == 1
        assert progress.best_score(tmp_path, FLAGSHIP) == best
    assert "✗ Only the summary crosses (0 of 4 points)" in capsys.readouterr().out


@pytest.mark.parametrize("folder", [".", "exercises", "my-answers", "uploads/week 2/second try"])
def test_a_pass_counts_in_any_folder_of_the_copy(work_in, tmp_path, folder):
    work_in(folder)
    run_cells(SOLUTION)
    assert f"✓&nbsp;{FLAGSHIP}" in (tmp_path / "course-map.md").read_text(encoding="utf-8")


def test_nothing_is_written_outside_a_copy(tmp_path, monkeypatch):
    (tmp_path / "exercises" / "algebra").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "exercises" / "algebra")
    run_cells(SOLUTION)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_handout_keeps_scores_but_gets_no_map(work_in, tmp_path):
    work_in("exercises/02-isolation")
    (tmp_path / "START-HERE-02-isolation.md").touch()
    run_cells(SOLUTION)
    assert progress.best_score(tmp_path, FLAGSHIP) == 10
    assert not (tmp_path / "course-map.md").exists()


def test_held_work_gets_no_score(work_in, tmp_path, monkeypatch):
    work_in(".")
    held = {"trouble": "held", "message": "No threads."}
    monkeypatch.setattr("autograder.learner.checks.observe", lambda *_: held)
    with pytest.raises(CheckFailed, match="no score"):
        run_cells(SOLUTION)
    assert progress.best_score(tmp_path, FLAGSHIP) is None


@pytest.mark.parametrize(
    "call",
    [
        "check()",
        "check(print)",
        "check(['warm-up'])",
        "check('warm-up', '7')",
        "check('warm-up', sed=7)",
        "hint()",
        "hint(2)",
        "hint('warm-up', 4)",
        "hint('warm-up', 1.0)",
        "draw_case(2)",
        "draw_case(levels=2)",
        "draw_case(level=True)",
        "show_fix(1)",
        "show_fix()",
    ],
)
def test_a_wrong_call_gets_one_line_and_no_traceback(call):
    with pytest.raises(UserError) as error:
        exec(call, {each.__name__: each for each in (check, hint, draw_case, show_fix)})
    (shown,) = error.value._render_traceback_()
    assert "\n" not in shown


def test_a_course_that_cannot_be_written_is_still_checked(work_in, tmp_path, capsys):
    work_in("exercises/02-isolation")
    (tmp_path / ".clean-window").touch()
    run_cells(SOLUTION)
    assert "This result could not be kept" in capsys.readouterr().out


def test_running_a_solution_notebook_is_not_progress(work_in, tmp_path):
    work_in("solutions/02-isolation")
    run_cells(SOLUTION)
    assert progress.best_score(tmp_path, FLAGSHIP) is None


def test_a_missing_definition_and_an_unknown_exercise_are_named(capsys):
    with pytest.raises(CheckFailed):
        check(FLAGSHIP)
    assert "run_subagent and handle_dispatch must be defined" in capsys.readouterr().out
    with pytest.raises(UserError, match=FLAGSHIP):
        check("fake_isolation")


def test_hints_come_one_at_a_time(capsys):
    hint(FLAGSHIP, 1)
    for _ in range(3):
        hint(FLAGSHIP)
    lines = capsys.readouterr().out.splitlines()
    assert [line[5] for line in lines if line.startswith("Hint ")] == ["1", "2", "3", "3"]


def test_a_hint_shows_code_as_code_and_all_else_as_text(monkeypatch):
    exercise = replace(exercise_named(FLAGSHIP), hints=("Is `a < b` *so*?\n<i>It` is", "", ""))
    shown = []
    monkeypatch.setattr("autograder.learner.checks.exercise_named", lambda _: exercise)
    monkeypatch.setattr("IPython.display.display", shown.append)
    hint(FLAGSHIP, 1)
    assert ">Is <code>a &lt; b</code> *so*?\n&lt;i&gt;It` is</div>" in shown[0].html


def test_an_error_shows_the_learners_line_and_stays_text():
    source = with_body("raise ValueError('<img src=x> \\x1b[2J \\ud800')")
    verdict = grade(FLAGSHIP, source)
    assert f"Your line {len(source.splitlines())}, in run_subagent" in verdict_text(verdict)
    assert "\x1b" not in verdict_text(verdict)
    assert b"&lt;img src=x&gt;" in verdict_html(verdict).encode()


def test_a_check_that_waits_names_the_one_that_failed():
    verdict = grade(FLAGSHIP, with_body("return 'Done.'"))
    waiting = {check.message for check in verdict.checks if not check.judged}
    assert waiting == {"Not judged until “The subagent does the task” passes."}
    assert verdict_text(verdict).count("Not judged") == 1


def test_an_endless_loop_is_stopped_and_located():
    namespace, exercise = {}, exercise_named(FLAGSHIP)
    exec(
        compile(setup_of(FLAGSHIP) + "\n" + with_body("while True: pass"), "a.py", "exec"),
        namespace,
    )
    before = set(threading.enumerate())
    verdict = judge(exercise, 0, observe(exercise, namespace, 0, time_limit=2))
    assert (verdict.status, verdict.score) == ("timeout", 0)
    assert "in run_subagent" in verdict.message
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


def test_a_real_client_sends_nothing_during_a_check():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        real = f"__import__('anthropic').Anthropic(api_key='made-up', base_url={url!r}, timeout=1)"
        verdict = grade(FLAGSHIP, SOLUTION.replace("client.messages", f"{real}.messages"))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "A check sends nothing to a real server" in verdict_text(verdict)


def test_release_renews_an_old_starter_but_never_an_answer(tmp_path, capsys):
    source = tmp_path / "solutions" / "02-isolation" / "02-isolation-exercises.ipynb"
    source.parent.mkdir(parents=True)
    shutil.copy(assignment_with(FLAGSHIP).notebook, source)
    (tmp_path / "course.toml").write_text(
        '[[lessons]]\nid = "02-isolation"\ntitle = "T"\nexercises = [{ id = "a", minutes = 1 }]'
    )
    released = tmp_path / "exercises" / "02-isolation" / "02-isolation-exercises.ipynb"

    def edit(path, old, new):
        path.write_bytes(path.read_bytes().replace(old, new))

    assert release.main([], tmp_path) == 0
    edit(source, b"Progress so far", b"So far")
    assert release.main(["--check"], tmp_path) == 1
    assert release.main([], tmp_path) == 0
    assert release.main(["--check"], tmp_path) == 0

    edit(released, b"return render(messages)", b"return 'my answer'")
    assert release.main([], tmp_path) == 1
    assert b"my answer" in released.read_bytes()
    assert "holds someone's answers" in capsys.readouterr().err
