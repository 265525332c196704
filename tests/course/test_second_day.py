"""A learner works, stops the server, and starts it again."""

import json
import re

import pytest
from playwright.sync_api import expect
from support.bank import assignment_with, solution_of
from support.browser import CLEANWINDOW, Lab, chromium_page, jupyter_server, needs_chromium
from support.released import released_notebook, released_texts

from autograder.course import COURSE, lessons
from autograder.exercises.lesson10_leaks._cases import case_named

LESSONS = [lesson.notebook for lesson in lessons()[:4]]
WELCOME = LESSONS[0]
FIRST = "exercises/01-window/01-window-exercises.ipynb"
SECOND = "exercises/02-isolation/02-isolation-exercises.ipynb"

pytestmark = [needs_chromium, pytest.mark.slow]


def solve(lab, exercise_id, words):
    answer, check = lab.cell_with(words), lab.cell_with(f'check("{exercise_id}")')
    lab.rewrite(answer, solution_of(exercise_id))
    lab.run(answer)
    lab.run(check)
    expect(check).to_contain_text(f"✓ {exercise_id}:")


def first_day(lab):
    lab.open()
    expect(lab.current_tab).to_contain_text("00-welcome")
    for lesson in LESSONS:
        lab.open(lesson)
        lab.run_all()
        lab.save()
    lab.open(SECOND)
    lab.run_all()
    solve(lab, "fake-isolation", "SUBAGENT_PROMPT =")
    lab.save()
    lab.open(FIRST)
    lab.run_all()
    solve(lab, "agent-loop", "def agent_loop")  # Never saved.


def second_day(lab, course, screenshots):
    page = lab.page
    page.goto(f"{lab.server['url']}?token={lab.server['token']}")
    course_map = page.locator(".jp-MarkdownViewer")
    expect(course_map.get_by_text(re.compile(r"2 of \d+ exercises passed"))).to_be_in_viewport()
    expect(course_map.get_by_text("Next step: read lesson 3")).to_be_in_viewport()
    expect(course_map).to_contain_text("does not have the code that passed agent-loop")
    page.screenshot(path=screenshots / "map.png")
    course_map.get_by_role("link", name="your kept answer").click()
    expect(page.locator(".jp-FileEditor")).to_contain_text("def result_for(call):")

    lab.show_tab("course-map.md")
    course_map.get_by_role("link", name="window-size").first.click()
    lab.wait_for_kernel()
    expect(lab.cell_with("import Usage")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Validate")).to_have_count(0)
    lab.cell_with('check("window-size")').locator(".jp-InputPrompt").click()
    lab.menu("Run", "Run All Above Selected Cell")
    expect(lab.cell_with("def window_size").locator(".jp-InputPrompt")).to_have_text("[4]:")
    lost = lab.cell_with('check("agent-loop")')
    lost.get_by_text("You passed this before").click()
    expect(lost.get_by_text("def result_for(call):")).to_be_visible()
    page.screenshot(path=screenshots / "kept.png")
    solve(lab, "window-size", "def window_size")

    lab.show_tab("course-map.md")
    expect(course_map).to_contain_text(re.compile(r"3 of \d+ exercises passed"))
    expect(course_map).to_contain_text("does not have the code that passed agent-loop")
    lab.show_tab("01-window-exercises.ipynb")
    kept = (course / "my-answers/agent-loop-1.py").read_text(encoding="utf-8")
    lab.rewrite(lab.cell_with("def agent_loop"), kept)
    lab.save()
    lab.show_tab("course-map.md")
    expect(course_map).not_to_contain_text("does not have the code")
    lab.show_tab("01-window-exercises.ipynb")
    lab.notebook.get_by_role("link", name="lesson 2").click()
    expect(lab.current_tab).to_contain_text("02-isolation.ipynb")

    expect(page.get_by_role("menuitem", name="Nbgrader")).to_have_count(0)
    expect(page.locator("body")).not_to_contain_text(re.compile("Jupyter news|Error fetching"))


def see_the_pictures(lab, course):
    for lesson in LESSONS:
        lab.open(lesson)
        views = (course / lesson).read_text(encoding="utf-8").count("widget-view+json")
        saved = lab.notebook.locator(".clean-window-saved:visible")
        assert views > 0
        expect(saved).to_have_count(views)
        expect(lab.notebook).not_to_contain_text("Error displaying widget", use_inner_text=True)
    saved.first.scroll_into_view_if_needed()


def use_the_commands(lab, course):
    lab.menu("File", "New")
    lab.page.locator(".lm-Menu-itemLabel").get_by_text("Terminal", exact=True).click()
    lab.page.locator(".jp-Terminal .xterm-screen").click()
    lab.page.keyboard.type("autograder check my-answers/agent-loop-1.py > graded.txt; exit\n")
    expect(lab.page.locator(".jp-Terminal")).to_have_count(0)
    assert "agent-loop: 10 of 10 points" in (course / "graded.txt").read_text(encoding="utf-8")

    lab.open(WELCOME)
    cell = lab.cell_with('hint("warm-up")')
    lab.rewrite(cell, '!pytest --version\nfrom autograder import hint\nhint("warm-up", 2)')
    cell = lab.cell_with("!pytest")
    lab.run(cell)
    expect(cell).to_contain_text(f"pytest {pytest.__version__}")
    expect(cell.locator(".jp-OutputArea code")).to_have_text("steps")


def fix_a_case_in_the_top_folder(lab, course):
    assignment = assignment_with("case-file").notebook
    (course / assignment.name).write_text(json.dumps(released_notebook(assignment.parent.name)))
    lab.open(assignment.name)
    lab.run(lab.cell_with("from autograder import"))
    answer, spare = (lab.notebook.locator(".jp-CodeCell").nth(each) for each in (1, 3))
    check = lab.cell_with('check("case-file")')
    lab.rewrite(spare, "draw_case(2)")
    lab.run(spare)
    expect(spare.locator(".jp-OutputArea")).to_have_text(
        re.compile(r"^In a class.*level=1\)\.\s*$")
    )

    lab.rewrite(answer, case_named("practice 1-5").source(()))
    lab.run(answer)
    lab.rewrite(spare, "draw_case(level=2, number=7)")
    lab.run(spare)
    expect(spare).to_contain_text("This cell now holds")
    lab.run(check)
    expect(check).to_contain_text("✓ case-file")
    expect(check).to_contain_text(
        re.compile("about the case “practice 1-5”.*\nTo use “practice 2-7”")
    )
    expect(check.locator(".jp-InputPrompt")).not_to_contain_text("*")
    assert "✓&nbsp;[case-file]" in (course / "course-map.md").read_text(encoding="utf-8")


def test_everything_is_there_after_a_restart(tmp_path):
    course = tmp_path / "course"
    for name in (FIRST, SECOND):
        (course / name).parent.mkdir(parents=True)
        (course / name).write_text(released_texts()[COURSE / name], encoding="utf-8")
    command = [*CLEANWINDOW, course]
    with jupyter_server(command, tmp_path) as server, chromium_page() as page:
        first_day(Lab(page, server))
    with (
        jupyter_server(command, tmp_path, dark=True) as server,
        chromium_page() as page,
    ):
        lab = Lab(page, server)
        second_day(lab, course, tmp_path)
        see_the_pictures(lab, course)
        page.screenshot(path=tmp_path / "picture.png")
        use_the_commands(lab, course)
        fix_a_case_in_the_top_folder(lab, course)
        page.screenshot(path=tmp_path / "case.png")
    assert "nbgrader_config" not in (tmp_path / "jupyter.log").read_text(encoding="utf-8")
    # The test's own two files, and nothing that the course wrote.
    assert len(list(tmp_path.glob("settings/*/*"))) == 2
    assert not list(tmp_path.glob("config/**/*.json")) + list(tmp_path.glob("workspaces/*"))
