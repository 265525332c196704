"""An instructor grades and marks one submission in nbgrader's formgrader, in Chromium."""

import sys

import pytest
from playwright.sync_api import expect
from support.browser import chromium_page, jupyter_server, needs_chromium
from support.class_notebooks import ASSIGNMENT, WRITTEN, StudentNotebook, feedback, rows
from support.course_folder import autograder, enter_course
from support.notebooks import FLAGSHIP, RIGHT

from autograder.judging.exercise import exercise_named

ANSWER = 'It all crossed.\n\n<img src=x onerror="document.title=1"> <i id="live">$x$</i></pre>'


@pytest.mark.slow
@needs_chromium
def test_the_button_grades_and_marks_count_for_the_answer_seen(tmp_path, monkeypatch):
    course = enter_course(tmp_path, monkeypatch)
    # Stock nbgrader would reject this file, and would let its code write in the course folder.
    escape = course.root / "escaped"
    notebook = StudentNotebook().write(FLAGSHIP, RIGHT).write(WRITTEN, ANSWER)
    notebook.add_below("setup", f"open({str(escape)!r}, 'w')")
    notebook.submit(course, "007", "mine.ipynb", "utf-8-sig")
    points = exercise_named(FLAGSHIP).max_score

    command = [sys.executable, "-m", "jupyterlab", "--allow-root"]
    with jupyter_server(command, tmp_path, cwd=course.root) as server, chromium_page() as page:
        url = server["url"]
        page.route(lambda target: not target.startswith(url), lambda route: route.abort())
        page.goto(f"{url}api/me?token={server['token']}")  # Logs in.
        page.goto(f"{url}formgrader/manage_submissions/{ASSIGNMENT}")
        page.locator("td.autograde a").click()
        expect(page.locator("#success-modal")).to_be_visible()
        assert (rows(course)["007"]["auto_score"], rows(course)["007"]["score"]) == (
            str(points),
            "",
        )
        assert not escape.exists()

        with course.gradebook() as gradebook:
            submission = gradebook.find_submission(ASSIGNMENT, "007").notebooks[0].id
        page.goto(f"{url}formgrader/submissions/{submission}/")
        expect(page.locator(f"input#{FLAGSHIP}-check")).to_have_attribute(
            "placeholder", str(points)
        )
        expect(page.get_by_text(f"✓ {FLAGSHIP}: {points} of {points} points")).to_be_visible()
        assert page.locator(".nbgrader_cell pre", has_text="It all").text_content() == ANSWER
        assert page.locator("#live, img[onerror]").count() == 0
        for field, value in ((f"input#{WRITTEN}", "4.5"), (f"#{WRITTEN}-comment", "Say why.")):
            with page.expect_response(lambda response: response.request.method == "PUT"):
                page.locator(field).fill(value)
                page.locator(field).blur()

        rubric = page.locator(".nbgrader_cell", has_text="It all").locator(".marker-note")
        expect(rubric).to_contain_text("Rubric, 6 points.")
        assert autograder("grade") == 0
        assert rows(course)["007"]["score"] == str(points + 4.5)
        assert "Say why." in feedback(course, "007")

        # The tab stays open on the old answer while a new one is graded.
        notebook.write(WRITTEN, "It all changed.").submit(course, "007", "mine.ipynb")
        assert autograder("grade") == 0
        page.locator(f"input#{WRITTEN}").fill("6")
        page.locator(f"input#{WRITTEN}").blur()
        expect(page.get_by_role("alert")).to_contain_text("Not saved: this page shows work")
        assert autograder("export") == 0 and rows(course)["007"]["score"] == ""

        page.get_by_role("link", name="Back to the submissions").click()
        page.get_by_role("link", name="Submission #1").click()
        expect(rubric).to_contain_text("Say why.")
        with page.expect_response(lambda response: response.request.method == "PUT"):
            page.get_by_role("button", name="Resolve").click()

    assert autograder("grade") == 0
    assert rows(course)["007"]["score"] == str(points + 4.5)
    assert "Say why." not in feedback(course, "007")
