"""Scores, marks and comments count only for the work that they were given to."""

import shutil
from pathlib import Path

import pytest
from nbgrader.apps import NbGraderAPI
from nbgrader.coursedir import CourseDirectory
from support.class_notebooks import ASSIGNMENT, WRITTEN, StudentNotebook, feedback, rows
from support.course_folder import autograder, collect, contents
from support.marking import ALL, CHECK, FIRST, configure, first_solved, mark, marker_notes, scores
from support.notebooks import FLAGSHIP, LAST, RIGHT

from autograder.classroom.reports.results import refresh
from autograder.classroom.settings import nbgrader_config


def formgrader_api(course):
    config = nbgrader_config(course)
    return NbGraderAPI(CourseDirectory(root=str(course.root), config=config), config=config)


def by_download(course, notebook):
    assert collect({"007.ipynb": notebook.save(course.root.parent).read_bytes()}) == 0


def by_hand(course, notebook):
    notebook.submit(course, "007")
    refresh(course)


def by_exchange(course, notebook):
    exchange = course.root.parent / "exchange"
    folder = exchange / "agents" / "inbound" / f"007+{ASSIGNMENT}+2027-02-01 12:00:00 UTC+x"
    notebook.save(folder, course.notebook_name(ASSIGNMENT))
    (folder / "timestamp.txt").write_text("2027-02-01 12:00:00 UTC")
    configure(course, "c.CourseDirectory.course_id='agents'", f"c.Exchange.root={str(exchange)!r}")
    assert formgrader_api(course).collect(ASSIGNMENT)["success"]


@pytest.mark.parametrize("hand_in", [by_download, by_hand, by_exchange])
def test_a_resubmission_is_not_graded_anywhere_and_keeps_the_marks_it_can(course, hand_in):
    for student in ("007", "012"):
        first_solved().submit(course, student)
    assert autograder("grade") == 0
    mark(course, "007", WRITTEN, 4, "Well put.")

    hand_in(course, StudentNotebook().solve(FLAGSHIP, LAST))
    assert [scores(course)[each] for each in ("007", "012")] == [
        ("not-graded", ""),
        ("graded", str(FIRST)),
    ]
    api = formgrader_api(course)
    assert api.get_autograded_students(ASSIGNMENT) == {"012"}
    assert api.get_student("007")["score"] == 0
    assert [page.parts[-3] for page in course.feedback.rglob("*.html")] == ["012"]

    assert autograder("grade") == 0
    assert rows(course)["007"]["score"] == "20" and "Well put." in feedback(course, "007")


def test_work_that_was_taken_away_and_put_back_has_its_marks(course):
    first_solved().submit(course, "007")
    assert autograder("grade") == 0
    mark(course, "007", WRITTEN, 4, "Well put.")
    shutil.rmtree(course.submitted / "007")
    refresh(course)
    assert scores(course)["007"] == ("missing", "") and not any(course.feedback.rglob("*.html"))
    first_solved().submit(course, "007")
    assert autograder("grade") == 0
    assert rows(course)["007"]["score"] == str(FIRST + 4) and "Well put." in feedback(course, "007")


def test_a_comment_stays_with_the_answer_that_it_was_about(course, capsys):
    first_solved().submit(course, "007")
    assert autograder("grade") == 0
    mark(course, "007", WRITTEN, 4, "Say why.")
    mark(course, "007", CHECK, None, "Too long.")

    first_solved().write(WRITTEN, "Because.").write(FLAGSHIP, f"{RIGHT}\n#").submit(course, "007")
    assert autograder("grade") == 0
    assert capsys.readouterr().out.count("was about an earlier answer") == 2
    mark(course, "007", WRITTEN, 6)
    assert autograder("grade") == 0
    for comment in ("Say why.", "Too long."):
        assert comment not in feedback(course, "007") and comment in marker_notes(course, "007")

    first_solved().submit(course, "007")
    assert autograder("grade") == 0
    assert rows(course)["007"]["score"] == str(FIRST + 4)
    assert "Say why." in feedback(course, "007") and "Too long." in feedback(course, "007")


@pytest.mark.parametrize(("decision", "score", "next_time"), [(None, FIRST, 0), (3, 3, 1)])
def test_an_override_holds_new_code_until_a_person_decides(course, decision, score, next_time):
    def resubmit(version):
        StudentNotebook().write(FLAGSHIP, f"{RIGHT}\n# {version}").submit(course, "007")
        return autograder("grade")

    StudentNotebook().submit(course, "007")
    assert autograder("grade") == 0
    mark(course, "007", CHECK, 3)
    assert [resubmit(1), resubmit(2), resubmit(1)] == [1, 1, 1]
    assert scores(course)["007"] == ("held", "")
    assert f"earlier code 3, and the new code scores {FIRST}." in rows(course)["007"]["detail"]

    mark(course, "007", CHECK, decision)
    assert autograder("grade") == 0
    assert scores(course)["007"] == ("graded", str(score))
    assert resubmit(3) == next_time


def test_points_for_an_earlier_answer_count_nowhere(course):
    first_solved().submit(course, "007")
    assert autograder("grade") == 0
    mark(course, "007", WRITTEN, 4, extra_credit=2)
    first_solved().write(WRITTEN, "New thoughts.").submit(course, "007")
    assert autograder("grade") == 0
    assert formgrader_api(course).get_student("007")["score"] == FIRST
    assert f"{FIRST} of {ALL + 6} points" in feedback(course, "007")
    assert "you gave 4 and 2 in extra credit" in marker_notes(course, "007")
    mark(course, "007", WRITTEN, 4)
    assert autograder("export") == 0
    assert rows(course)["007"]["score"] == str(FIRST + 4)


@pytest.fixture
def exported(course):
    """A late submission from Canvas, marked. Gives a function that lists the files to upload."""
    notebook = first_solved().save(course.root.parent).read_bytes()
    assert collect({"example_501_1_work.ipynb": notebook}) == 0
    course.submitted_notebook("007", ASSIGNMENT).with_name("timestamp.txt").write_text("2027-02-01")
    configure(course, "c.LateSubmissionPlugin.penalty_method = 'zero'")
    assert autograder("grade") == 0
    mark(course, "007", WRITTEN, 4)
    Path("../sheet.csv").write_text(
        f"Identifier,Full name,Email address,Grade,Maximum grade\n"
        f"Participant 1,Zoë Example,zoe@example.org,,{ALL + 6}\n",
        encoding="utf-8",
    )
    assert autograder("export", "--fill", "../sheet.csv", "--assignment", ASSIGNMENT) == 0
    return lambda: [*contents(course.returns), *contents(course.filled)]


def set_due_date(course):
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment(ASSIGNMENT, duedate="2027-01-31")


CHANGES = {
    "a mark": lambda course: mark(course, "007", WRITTEN, 5),
    "a comment": lambda course: mark(course, "007", WRITTEN, 4, "Say why."),
    "extra credit": lambda course: mark(course, "007", WRITTEN, 4, extra_credit=1),
    "a due date": set_due_date,
    "the work": lambda course: StudentNotebook().solve().submit(course, "007"),
    "no work": lambda course: shutil.rmtree(course.submitted / "007"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_exported_files_stay_until_a_result_changes(course, exported, change):
    refresh(course)
    assert autograder("grade") == 0
    assert len(exported()) == 2
    CHANGES[change](course)
    refresh(course)
    assert not exported()
    assert (course.backups / "outdated" / "sheet.csv").exists()
