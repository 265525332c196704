"""Makes COMMIT.tar.xz: what the users of a release have on their disks.

An archive is made once and never edited. To see it made again, install that commit in an
environment of its own, and run `make_fixture.py COMMIT` with that environment's Python. All the
work is done by the release's commands and notebooks. Marks go in through nbgrader, as the
formgrader's do. The first release, d790b39, had neither groups nor held work.

| In the archive | Holds |
|---|---|
| learner/ | A copy of the course. Assignment 1 and part of 2 were solved, run and saved |
| solved/ | Every assignment, with the release's solutions as the answers |
| course/ | A class that was collected, graded, marked and graded again |
| downloads/ | The Canvas downloads that were collected, and a Moodle worksheet to fill |
| solved.json, map.txt, filled.csv | What the release itself reported about these |
"""

import contextlib
import lzma
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbgrader.api import Gradebook

ASSIGNMENT, NOTEBOOK = "02-isolation", "02-isolation-exercises"
WRITTEN = "isolation-written"
STUDENTS = ["007", "blank", "late", "missing", "override", "resubmitted", "unmarked", "unreadable"]
MARKS = [
    ("007", WRITTEN, 5, "Clear, but say **why** it costs more."),
    ("late", WRITTEN, 4, "Good work, a day late."),
    ("override", WRITTEN, 2.5, None),
    ("override", "dispatch-tool-check", 3, "Credit for the plan we discussed."),
    ("resubmitted", WRITTEN, 1, None),
]
EXTRA_CREDIT = {"007": 0.5}
RELEASE = sys.argv[-1]
if HAS_GROUPS := RELEASE != "d790b39":
    STUDENTS += ["red1", "red2", "held", "settled", "review"]
    MARKS += [
        ("red1", WRITTEN, 3, "Well shared."),
        ("red2", WRITTEN, 3, "Well shared."),
        ("held", WRITTEN, 2, "Come and see me."),
        ("settled", WRITTEN, 6, None),
        ("settled", "fake-isolation-check", 9, "It runs on my machine."),
        ("review", WRITTEN, 4, "About the first answer."),
        ("review", "fake-isolation-check", 7, None),
    ]
    EXTRA_CREDIT["review"] = 2


def run(*command, exit_code=0):
    done = subprocess.run([sys.executable, "-m", *command], stdout=subprocess.PIPE, text=True)
    assert done.returncode == exit_code, done.stdout
    return done.stdout


def answered(assignment, only=None, prose="The whole history crossed back."):
    exercises, solutions = (
        nbformat.read(next(Path("learner", folder, assignment).glob("*.ipynb")), 4)
        for folder in ("exercises", "solutions")
    )
    for cell, solution in zip(exercises.cells, solutions.cells, strict=True):
        if cell.metadata.get("nbgrader", {}).get("solution") and (only is None or cell.id in only):
            cell.source = solution.source if cell.cell_type == "code" else prose
    return exercises


def save(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def execute(notebook, folder):
    resources = {"metadata": {"path": folder}}
    return NotebookClient(notebook, allow_errors=True, resources=resources).execute()


def make_solved():
    for path in sorted(Path("learner/exercises").glob("*/*.ipynb")):
        save(f"solved/{path.parent.name}/{path.name}", nbformat.writes(answered(path.parent.name)))
    save("solved.json", run("autograder", "check", "solved", "--json"))


def make_learner():
    for assignment, only in [("01-window", None), (ASSIGNMENT, ["fake-isolation"])]:
        folder = f"learner/exercises/{assignment}"
        notebook = execute(answered(assignment, only), folder)
        save(f"{folder}/{assignment}-exercises.ipynb", nbformat.writes(notebook))
    cell = nbformat.v4.new_code_cell("from autograder.course_map import course_map\ncourse_map()")
    shown = execute(nbformat.v4.new_notebook(cells=[cell]), "learner/lessons")
    save("map.txt", shown.cells[0].outputs[0].data["text/plain"])


def canvas_download(name, file_id, texts):
    with zipfile.ZipFile(f"downloads/{name}.zip", "w") as archive:
        for student, text in texts.items():
            late = "_LATE" if student == "007" else ""
            number = STUDENTS.index(student)
            sender = "red" if student == "red1" else "example"
            archive.writestr(f"{sender}{late}_{500 + number}_{file_id + number}_work.ipynb", text)


def make_downloads():
    solved, first, blank = (
        nbformat.writes(answered(ASSIGNMENT, only))
        for only in (None, ["fake-isolation", WRITTEN], [])
    )
    roster = ["student_id,first_name,last_name,login,canvas_id,Identifier"]
    sheet = ["Identifier,Full name,Status,Grade,Maximum Grade,Grade can be changed"]
    for n, student in enumerate(STUDENTS):
        roster.append(f"{student},Zoë,Example {n},login{n},{500 + n},Participant {900 + n}")
        sheet.append(f"Participant {900 + n},,Submitted for grading,,30.00,Yes")
    if HAS_GROUPS:
        groups = ["group", *("Red" if each.startswith("red") else "" for each in STUDENTS)]
        roster = list(map(",".join, zip(roster, groups, strict=True)))
    save("downloads/roster.csv", "\n".join(roster))
    save("downloads/worksheet.csv", "\n".join(sheet))
    texts = {"007": solved, "blank": blank, "unreadable": solved[:900]}
    texts |= dict.fromkeys(["override", "resubmitted", "unmarked"], first)
    if HAS_GROUPS:
        held = answered(ASSIGNMENT)
        (cell,) = (cell for cell in held.cells if cell.id == "fake-isolation")
        cell.source = "import not_installed\nrun_subagent = handle_dispatch = not_installed.answer"
        texts |= dict.fromkeys(["held", "settled"], nbformat.writes(held))
        texts |= {"red1": solved, "review": blank}
    canvas_download("first", 1000, texts)
    again = nbformat.writes(answered(ASSIGNMENT, prose="On second thoughts, all of it crossed."))
    resubmitted = {"resubmitted", "review"}.intersection(STUDENTS)
    canvas_download("second", 2000, dict.fromkeys(sorted(resubmitted), again))
    save(f"exchange/late/{NOTEBOOK}.ipynb", first)
    save("exchange/late/timestamp.txt", "2027-02-01 12:00:00 UTC")


def make_course():
    with Path("nbgrader_config.py").open("a", encoding="utf-8") as file:
        file.write('c.LateSubmissionPlugin.penalty_method = "zero"\n')
    run("nbgrader", "db", "assignment", "add", ASSIGNMENT, "--duedate", "2027-01-31 23:59:00 UTC")
    run("autograder", "collect", ASSIGNMENT, "../downloads/first.zip")
    run("autograder", "collect", ASSIGNMENT, "../exchange")
    run("autograder", "grade", exit_code=1)
    with Gradebook("sqlite:///gradebook.db") as gradebook:
        for student, cell, score, comment in MARKS:
            place = (NOTEBOOK, ASSIGNMENT, student)
            grade = gradebook.find_grade(cell, *place)
            grade.manual_score, grade.needs_manual_grade = score, False
            gradebook.find_comment(cell.removesuffix("-check"), *place).manual_comment = comment
        for student, points in EXTRA_CREDIT.items():
            gradebook.find_grade(WRITTEN, NOTEBOOK, ASSIGNMENT, student).extra_credit = points
        gradebook.db.commit()
    run("autograder", "grade", exit_code=1)
    run("autograder", "collect", ASSIGNMENT, "../downloads/second.zip")
    run("autograder", "grade", exit_code=1)
    run("autograder", "export", "--fill", "../downloads/worksheet.csv", "--assignment", ASSIGNMENT)
    next(Path("filled").iterdir()).rename("../filled.csv")


def ownerless(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main():
    target = Path(__file__).resolve().with_name(f"{RELEASE}.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        run("cleanwindow", "learner", "--copy-only")
        make_solved()
        make_downloads()
        make_learner()
        run("autograder", "init", "course", "--roster", "downloads/roster.csv")
        with contextlib.chdir("course"):
            make_course()
        with tarfile.open(target, "w:xz", preset=9 | lzma.PRESET_EXTREME) as archive:
            for path in sorted(set(Path().iterdir()) - {Path("exchange")}):
                archive.add(path, filter=ownerless)


if __name__ == "__main__":
    main()
