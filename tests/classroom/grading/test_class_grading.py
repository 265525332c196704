"""Regrading, marks, upgrades, interruptions and nbgrader's own features."""

import re
from contextlib import nullcontext
from dataclasses import replace
from itertools import count

import pytest
from nbgrader.apps import NbGraderAPI
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import notebook_hash
from support.class_notebooks import (
    ASSIGNMENT,
    FILE_NAME,
    PROSE,
    WRITTEN,
    StudentNotebook,
    feedback,
    rows,
)
from support.course_folder import autograder, collect, enter_course
from support.marking import (
    ALL,
    CHECK,
    FIRST,
    POINTS,
    configure,
    first_solved,
    mark,
    nbgrader,
    scores,
)
from support.notebooks import FLAGSHIP, LAST, RIGHT, STARTER

from autograder.classroom.grading import grader, store
from autograder.classroom.grading.grader import ClassGrader
from autograder.classroom.reports.results import refresh
from autograder.classroom.settings import nbgrader_config
from autograder.notebooks.assignments import assignments, source_of
from autograder.runner import Runner, grading


@pytest.fixture(scope="module")
def runner():
    with Runner() as runner:
        yield runner


@pytest.fixture
def course(tmp_path, monkeypatch, runner):
    """Every run of `grade` shares one runner, since starting it takes seconds."""
    monkeypatch.setattr(ClassGrader, "_runner", lambda *_: nullcontext(runner))
    return enter_course(tmp_path, monkeypatch)


def test_marks_outlive_resubmissions_and_an_old_score_is_never_current(course, capsys):
    def hand_in(notebook, length=None):
        path = notebook.submit(course, "007")
        path.write_bytes(path.read_bytes()[:length])
        autograder("export")
        assert length is None or scores(course)["007"] == ("not-graded", "")
        autograder("grade")
        row = rows(course)["007"]
        return row["status"], row["score"]

    path = first_solved().save(course.root.parent)
    assert collect({"007.ipynb": path.read_bytes()}) == 0
    assert autograder("grade", ASSIGNMENT) == 0
    assert rows(course)["007"]["score"] == "" and "not marked yet" in feedback(course, "007")
    mark(course, "007", WRITTEN, 4, "Say <b>why</b>.")
    mark(course, "007", CHECK, 1)
    assert autograder("grade", "--force") == 0
    assert rows(course)["007"]["score"] == "5"

    assert hand_in(StudentNotebook().solve(FLAGSHIP, LAST)) == ("graded", str(5 + POINTS[LAST]))
    assert "Say &lt;b&gt;why&lt;/b&gt;." in feedback(course, "007")

    assert hand_in(first_solved(), length=900) == ("unreadable", "")
    assert "No score" in feedback(course, "007") and "✓" not in feedback(course, "007")
    assert hand_in(first_solved()) == ("graded", "5")

    capsys.readouterr()
    changed = first_solved().write(WRITTEN, "New thoughts.").write(FLAGSHIP, f"{RIGHT}\nx = 1")
    assert hand_in(changed) == ("held", "")
    assert autograder("grade", "--force") == 1
    report = capsys.readouterr().out
    assert report.count(f"007 (held): {WRITTEN} changed after it was marked") == 2
    assert report.count(f"you gave the earlier code 1, and the new code scores {FIRST}.") == 2
    assert scores(course)["007"] == ("held", "")
    with course.gradebook() as gradebook:
        (notebook,) = gradebook.find_submission(ASSIGNMENT, "007").notebooks
        assert notebook.flagged
    mark(course, "007", WRITTEN, 6)
    mark(course, "007", CHECK, None)
    assert hand_in(changed) == ("graded", str(FIRST + 6))


def test_a_mark_from_a_script_counts_until_its_answer_changes(course, capsys):
    def score_after_marking(points):
        with course.gradebook() as gradebook:
            place = (FILE_NAME.removesuffix(".ipynb"), ASSIGNMENT, "007")
            gradebook.find_grade(WRITTEN, *place).manual_score = points
            gradebook.db.commit()
        assert autograder("export") == 0
        return rows(course)["007"]["score"]

    first_solved().submit(course, "007")
    assert autograder("grade") == 0
    assert score_after_marking(0) == str(FIRST)
    assert autograder("grade") == 0
    assert "changed after" not in capsys.readouterr().out
    assert "not marked yet" not in feedback(course, "007")

    first_solved().write(WRITTEN, "New thoughts.").submit(course, "007")
    assert autograder("grade") == 0
    assert rows(course)["007"]["score"] == ""
    assert score_after_marking(4) == str(FIRST + 4)


def test_a_score_stays_until_its_points_or_the_instructor_change_it(course, monkeypatch, capsys):
    def strict(runner, submission):
        return grade(runner, replace(submission, cells=[]))

    grade = Runner.grade
    first_solved().submit(course, "007")
    assert autograder("grade") == 0
    mark(course, "007", WRITTEN, 4)
    assert "have changed" not in capsys.readouterr().out
    with monkeypatch.context() as upgrade:
        upgrade.setattr(grader, "code_version", lambda: "an upgrade")
        upgrade.setattr(Runner, "grade", strict)
        assert autograder("grade") == 0
        assert capsys.readouterr().out.count("have changed since 1 of these") == 1
        assert rows(course)["007"]["score"] == str(FIRST + 4)
        assert autograder("grade", "--force") == 0
        report = capsys.readouterr().out
        assert f"now scores 0, and scored {FIRST}." in report and "have changed" not in report

    with course.gradebook() as gradebook:
        notebook = FILE_NAME.removesuffix(".ipynb")
        gradebook.update_or_create_grade_cell(CHECK, notebook, ASSIGNMENT, max_score=3)
    assert autograder("grade") == 0
    assert "007: The same notebook now scores 3, and scored 0." in capsys.readouterr().out
    assert rows(course)["007"]["score"] == "7"


def test_work_is_read_against_the_notebook_that_was_handed_out(course, capsys):
    def earlier_edition():
        notebook = StudentNotebook().write(FLAGSHIP, f"{STARTER}\nSINCE_REMOVED = 1")
        notebook.write("setup", f"{source_of(notebook.cells[notebook.index('setup')])}\nOLD = 1")
        return notebook.write(f"{FLAGSHIP}-task", "## 1. An easier task")

    earlier_edition().save(course.release / ASSIGNMENT, FILE_NAME)
    earlier_edition().add_below(CHECK, RIGHT).submit(course, "007")
    needs_old_setup = f"{RIGHT}\nif 'OLD' not in globals():\n    del run_subagent"
    earlier_edition().write(FLAGSHIP, needs_old_setup).delete("setup").submit(course, "012")
    installed = StudentNotebook().write(FLAGSHIP, RIGHT)  # From the student's own installation.
    installed.submit(course, "twin1")
    assert autograder("grade") == 0
    assert [scores(course)[each][1] for each in ("007", "012", "twin1")] == [str(FIRST)] * 3
    report = capsys.readouterr().out
    assert "007: The cell setup was changed" not in report
    assert re.findall(r"(\S+) was handed out with other wording", report) == [FLAGSHIP]


def test_an_exercise_that_is_no_longer_installed_waits_for_a_mark(course, monkeypatch, capsys):
    StudentNotebook().solve().submit(course, "007")
    monkeypatch.delitem(assignments()[ASSIGNMENT].solutions, LAST)
    assert autograder("grade") == 1
    assert f"{LAST} has no check in the installed course" in capsys.readouterr().out
    assert scores(course)["007"] == ("held", "")
    mark(course, "007", f"{LAST}-check", POINTS[LAST])
    assert autograder("export") == 0
    assert scores(course)["007"] == ("graded", str(ALL))


def test_an_unanswered_question_scores_0_only_if_no_other_text_could_be_the_answer(course):
    def with_code(source):
        return StudentNotebook().write(LAST, f"def leaks(dispatch):\n    return 'yes'\n{source}")

    with_code("# Done.").submit(course, "007")
    elsewhere = [
        with_code("").add_prose_below("title", PROSE),
        with_code(f"# Q4. {PROSE}"),
        with_code(f"    # {PROSE}"),
        with_code(f'"""\n{PROSE}\n"""'),
        with_code("").add_below("setup", f"answer = (\n    '{PROSE}'\n)"),
        with_code("print('整个历史都传回来了')"),
    ]
    for number, notebook in enumerate(elsewhere):
        notebook.submit(course, f"s{number}")
    assert autograder("grade") == 0
    assert rows(course)["007"]["score"] and "No response." in feedback(course, "007")
    for student in (f"s{number}" for number in range(len(elsewhere))):
        row = rows(course)[student]
        assert (row["score"], row["to_mark"]) == ("", "1") and "another cell" in row["detail"]
        assert "No response." not in feedback(course, student)


def test_a_folder_that_is_not_one_clear_notebook_is_explained(course):
    for student in ("007", "012"):
        first_solved().submit(course, student, "draft.ipynb")
    first_solved().submit(course, "007", "final.ipynb")
    StudentNotebook().submit(course, "012")
    (course.submitted / "twin1" / ASSIGNMENT).mkdir(parents=True)
    first_solved().submit(course, "twin2").with_name("timestamp.txt").write_text("soonish")
    assert autograder("grade") == 1
    found = {student: (row["status"], row["detail"]) for student, row in rows(course).items()}
    for student, status, words in [
        ("007", "unreadable", "draft.ipynb and final.ipynb could both"),
        ("012", "graded", "Graded draft.ipynb, and not"),
        ("twin1", "unreadable", "no .ipynb file"),
        ("twin2", "unreadable", "timestamp.txt: it must hold a time"),
    ]:
        assert found[student][0] == status and words in found[student][1]


def test_an_interrupted_or_failing_run_leaves_a_sound_gradebook(course, monkeypatch):
    students = ["007", "012", "twin1"]
    for student in students:
        first_solved().submit(course, student)
    grade, stored = Runner.grade, count(1)

    def interrupted(*_):  # The last step before the commit.
        if next(stored) == len(students):
            raise KeyboardInterrupt

    def failing(runner, submission):
        return 1 / 0 if "007" in submission.path.parts else grade(runner, submission)

    with monkeypatch.context() as patch:
        patch.setattr(store, "remove_autograded", interrupted)
        patch.setattr(Runner, "grade", failing)
        assert autograder("grade") == 130
    done = ("graded", str(FIRST))
    found = [scores(course)[student] for student in students]
    assert found == [("held", ""), done, ("not-graded", "")]
    with course.gradebook() as gradebook:
        assert not gradebook.find_student("twin1").submissions
    assert autograder("grade") == 0
    assert [scores(course)[student] for student in students] == [done] * 3


def test_without_confinement_only_a_flag_or_setting_runs_any_code(tmp_path, monkeypatch, capsys):
    course = enter_course(tmp_path, monkeypatch)
    monkeypatch.setattr(grading, "obstacle", lambda: "this system is not Linux")
    trace = course.root / "ran"
    first_solved().add_below("setup", f"open({str(trace)!r}, 'w')").submit(course, "007")
    assert autograder("grade") == 2
    assert "--unconfined" in capsys.readouterr().err
    api = NbGraderAPI(CourseDirectory(root=str(course.root)), config=nbgrader_config(course))
    assert "cannot be confined" in api.autograde(ASSIGNMENT, "007")["log"]
    assert not trace.exists() and scores(course)["007"] == ("not-graded", "")

    assert autograder("grade", "--unconfined") == 0
    trace.unlink()
    configure(course, "c.ClassGrader.unconfined = True")
    assert autograder("grade", "--force") == 0
    assert trace.exists() and "unconfined" in capsys.readouterr().out


@pytest.mark.slow
def test_an_error_in_the_settings_never_frees_students_code(course, capsys):
    trace = course.root / "ran"
    first_solved().add_below("setup", f"open({str(trace)!r}, 'w')").submit(course, "007")
    configure(course, "import no_such_module")
    assert autograder("grade") == 2
    assert "no_such_module" in capsys.readouterr().err
    assert nbgrader("autograde", ASSIGNMENT).returncode == 0
    assert not trace.exists() and scores(course)["007"] == ("graded", str(FIRST))


def test_late_penalties_and_the_exchange_keep_working(course, tmp_path):
    (exchange := tmp_path / "exchange").mkdir(mode=0o777)
    configure(
        course,
        "c.LateSubmissionPlugin.penalty_method = 'zero'",
        "c.CourseDirectory.course_id = 'agents'",
        f"c.Exchange.root = {str(exchange)!r}",
    )
    late = first_solved().submit(course, "007")
    late.with_name("timestamp.txt").write_text("2027-02-01 12:00:00 UTC")
    late.with_name("submission_secret.txt").write_text("made-up")
    first_solved().submit(course, "012")
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment(ASSIGNMENT, duedate="2027-01-31 23:59:00 UTC")
    assert autograder("grade") == 0
    mark(course, "007", WRITTEN, 2)
    assert autograder("grade", "--student", "012") == 0
    assert rows(course)["007"]["score"] == "0"
    mark(course, "007", WRITTEN, 4)
    refresh(course)
    assert rows(course)["007"]["score"] == "0"
    mark(course, "007", WRITTEN, 6)
    assert autograder("grade") == 0
    assert (rows(course)["007"]["score"], rows(course)["007"]["late_penalty"]) == (
        "0",
        str(FIRST + 6),
    )
    with course.gradebook() as gradebook:
        gradebook.grant_extension(ASSIGNMENT, "007", days=1)
    assert autograder("grade") == 0
    assert rows(course)["007"]["score"] == str(FIRST + 6)

    with course.gradebook() as gradebook:
        gradebook.grant_extension(ASSIGNMENT, "007")
    late.with_name("timestamp.txt").unlink()
    assert autograder("grade") == 0
    assert rows(course)["007"]["late_penalty"] == "0"

    before = feedback(course, "012")
    mark(course, "007", WRITTEN, 6, "Well put.")
    config = nbgrader_config(course)
    api = NbGraderAPI(CourseDirectory(root=str(course.root), config=config), config=config)
    assert api.generate_feedback(ASSIGNMENT)["success"]
    assert api.release_feedback(ASSIGNMENT)["success"]
    name = notebook_hash(secret="made-up", notebook_id=late.stem)
    released = (exchange / "agents" / "feedback" / f"{name}.html").read_text(encoding="utf-8")
    assert "Well put." in released and feedback(course, "012") == before
