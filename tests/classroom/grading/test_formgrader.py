"""An instructor grades and marks in nbgrader's formgrader, in Chromium."""

import sys
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from support.browser import chromium_page, jupyter_server, needs_chromium
from support.class_notebooks import ASSIGNMENT, FILE_NAME, WRITTEN, StudentNotebook, feedback, rows
from support.course_folder import autograder, collect, contents, enter_course
from support.marking import ALL, CHECK, FIRST, configure, first_solved, mark
from support.notebooks import FLAGSHIP, RIGHT

pytestmark = [pytest.mark.slow, needs_chromium]

ANSWER = 'It all crossed.\n\n<img src=x onerror="document.title=1"> <i id="live">$x$</i></pre>'
NOTEBOOK = Path(FILE_NAME).stem
LATE_POLICY = """
from nbgrader.plugins import BasePlugin

class Half(BasePlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return score / 2
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One server for all the tests. Each has a student of its own."""
    scratch = tmp_path_factory.mktemp("formgrader")
    with pytest.MonkeyPatch.context() as patch:
        course = enter_course(scratch, patch)
        (course.root / "halving.py").write_text(LATE_POLICY)
        configure(course, "c.AssignLatePenalties.plugin_class = 'halving.Half'")
        command = [sys.executable, "-m", "jupyterlab", "--allow-root"]
        with jupyter_server(command, scratch, cwd=course.root) as server, chromium_page() as page:
            url = server["url"]
            page.route(lambda target: not target.startswith(url), lambda route: route.abort())
            # The formgrader sets up its keys only if it got MathJax from the web.
            page.add_init_script("MathJax = {Hub: {Startup: {signal: {Interest() {}}}}}")
            page.goto(f"{url}api/me?token={server['token']}")  # Logs in.
            yield SimpleNamespace(course=course, page=page, url=f"{url}formgrader")


@pytest.fixture
def course(served, runner_double):
    return served.course


def open_work(served, student):
    with served.course.gradebook() as gradebook:
        submission = gradebook.find_submission(ASSIGNMENT, student).notebooks[0].id
    served.page.goto(f"{served.url}/submissions/{submission}/")
    expect(served.page.locator(f"#{WRITTEN}_extra_credit")).to_have_attribute("placeholder", "0")
    return served.page


def saving(page):
    return page.expect_response(lambda response: response.request.method == "PUT")


def type_in(page, field, text):
    page.locator(f"input#{field}, textarea#{field}").select_text()
    page.keyboard.type(text)
    page.keyboard.press("Tab")


def enter(page, field, text):
    with saving(page):
        type_in(page, field, text)


def click_autograde(served, student):
    served.page.goto(f"{served.url}/manage_submissions/{ASSIGNMENT}")
    served.page.locator("tr", has_text=student).locator("td.autograde a").click()


def test_the_button_grades_and_the_page_shows_the_answer_as_text(served):
    course, page = served.course, served.page
    # Stock nbgrader would reject this file, and would let its code write in the course folder.
    escape = course.root / "escaped"
    notebook = StudentNotebook().write(FLAGSHIP, RIGHT).write(WRITTEN, ANSWER)
    notebook.add_below("setup", f"open({str(escape)!r}, 'w')")
    notebook.submit(course, "012", "mine.ipynb", "utf-8-sig")
    click_autograde(served, "012")
    expect(page.locator("#success-modal")).to_be_visible()
    assert (rows(course)["012"]["auto_score"], rows(course)["012"]["score"]) == (str(FIRST), "")
    assert not escape.exists()

    open_work(served, "012")
    expect(page.locator(f"input#{CHECK}")).to_have_attribute("placeholder", str(FIRST))
    expect(page.get_by_text(f"✓ {FLAGSHIP}: {FIRST} of {FIRST} points")).to_be_visible()
    assert page.locator(".nbgrader_cell pre", has_text="It all").text_content() == ANSWER
    assert page.locator("#live, img[onerror]").count() == 0
    rubric = page.locator(".nbgrader_cell", has_text="It all").locator(".marker-note")
    expect(rubric).to_contain_text("Rubric")


def test_the_button_gives_the_cause_of_held_work(served):
    source = "import not_installed\nrun_subagent = handle_dispatch = not_installed.answer"
    first_solved().write(FLAGSHIP, source).submit(served.course, "holder")
    click_autograde(served, "holder")
    expect(served.page.locator("#error-modal")).to_contain_text("not_installed")
    expect(served.page.locator("#error-modal")).not_to_contain_text("Traceback")
    expect(open_work(served, "holder").locator(".marker-note").first).to_contain_text("held")


def test_a_decimal_comma_is_read_and_anything_else_is_refused(served, course):
    first_solved().submit(course, "twin1")
    assert autograder("grade", "--student", "twin1") == 0
    page = open_work(served, "twin1")
    for typed, score in [("2,5", 2.5), ("0,5", 0.5), (" 4.25", 4.25), ("1", 1)]:
        enter(page, WRITTEN, typed)
        assert rows(course)["twin1"]["score"] == str(FIRST + score)
    for typed in ("3/6", "25", "-1", "2,5,1", "1e0", "two"):
        type_in(page, WRITTEN, typed)
        expect(page.get_by_role("alert")).to_contain_text(f"Not saved: “{typed}”")
    enter(page, f"{WRITTEN}-comment", "Say why.")
    expect(page.get_by_role("alert")).to_be_visible()
    assert rows(course)["twin1"]["score"] == str(FIRST + 1)

    enter(page, WRITTEN, "3")
    expect(page.get_by_role("alert")).to_have_count(0)
    type_in(page, f"{WRITTEN}_extra_credit", "1/2")
    expect(page.get_by_role("alert")).to_contain_text("1/2")
    enter(page, f"{WRITTEN}_extra_credit", "0,5")
    assert rows(course)["twin1"]["score"] == str(FIRST + 3.5)
    assert "Say why." in feedback(course, "twin1")


def test_marks_count_for_the_answer_seen(served, course):
    def resubmit(version):
        notebook = first_solved().write(WRITTEN, version).write(FLAGSHIP, f"{RIGHT}\n# {version}")
        notebook.submit(course, "twin2")
        autograder("grade", "--student", "twin2")

    resubmit("First")
    mark(course, "twin2", WRITTEN, 4, "Say why.", extra_credit=2)
    mark(course, "twin2", CHECK, 3)
    page = open_work(served, "twin2")
    resubmit("Second")  # The tab stays open on the old answer.
    type_in(page, WRITTEN, "6")
    expect(page.get_by_role("alert")).to_contain_text("Not saved: this page shows work")

    open_work(served, "twin2")
    expect(page.locator(f"[data-beside={WRITTEN}]")).to_contain_text("Say why.")
    enter(page, WRITTEN, "4")
    page.locator(f"input#{CHECK}").focus()
    with page.expect_navigation():
        page.keyboard.press("Control+.")
    assert rows(course)["twin2"]["status"] == "held"
    with saving(open_work(served, "twin2")):
        page.get_by_role("button", name="Take the new score").click()
    assert rows(course)["twin2"]["score"] == str(FIRST + 4)
    assert "Say why." not in feedback(course, "twin2")

    enter(page, f"{WRITTEN}_extra_credit", "1")
    resubmit("Third")
    with saving(open_work(served, "twin2")):
        page.get_by_role("button", name="Give the same again").click()
    assert rows(course)["twin2"]["score"] == str(FIRST + 5)


def test_one_total_everywhere_and_no_stale_file(served, course):
    notebook = first_solved().save(course.root.parent).read_bytes()
    assert collect({"example_501_1_work.ipynb": notebook}) == 0
    course.submitted_notebook("007", ASSIGNMENT).with_name("timestamp.txt").write_text("2027-02-01")
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment(ASSIGNMENT, duedate="2027-01-31")
    assert autograder("grade", "--student", "007") == 0
    page, others = open_work(served, "007"), rows(course)
    enter(page, WRITTEN, "2")
    Path("../sheet.csv").write_text(
        f"Identifier,Email address,Grade,Maximum grade\nParticipant 1,zoe@example.org,,{ALL + 6}\n"
    )
    assert autograder("export", "--fill", "../sheet.csv", "--assignment", ASSIGNMENT) == 0
    assert f",{FIRST / 2 + 1:g}," in (course.filled / "sheet.csv").read_text()
    assert contents(course.returns)

    with course.locked():  # A command is running.
        enter(page, WRITTEN, "4")
    for _ in range(60):
        if not contents(course.returns):
            break
        page.wait_for_timeout(500)
    enter(page, f"{WRITTEN}-comment", "Late.")
    assert not contents(course.returns) and not contents(course.filled)

    total = f"{FIRST / 2 + 2:g}"
    assert rows(course) == others | {"007": rows(course)["007"]}
    assert rows(course)["007"]["score"] == total
    assert f"{total} of {ALL + 6} points" in feedback(course, "007")
    for path, row in [
        (f"manage_submissions/{ASSIGNMENT}", "007"),
        (f"gradebook/{ASSIGNMENT}/{NOTEBOOK}", "Zoë"),
        ("manage_students", "007"),
        ("manage_students/007", ASSIGNMENT),
        (f"manage_students/007/{ASSIGNMENT}", NOTEBOOK),
    ]:
        page.goto(f"{served.url}/{path}")
        score = page.locator("tr", has_text=row).locator("td.score")
        expect(score).to_have_text(f"{total} / {ALL + 6}")
    listed = page.request.get(f"{served.url}/api/submissions/{ASSIGNMENT}").json()
    (assignment,) = page.request.get(f"{served.url}/api/assignments").json()
    assert assignment["average_score"] == pytest.approx(fmean(each["score"] for each in listed))
