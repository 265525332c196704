import pytest
from playwright.sync_api import expect
from support.bank import solution_of
from support.browser import CLEANWINDOW, Lab, chromium_page, jupyter_server, needs_chromium
from support.released import released_texts

from autograder.course import COURSE

ASSIGNMENT = "exercises/02-isolation/02-isolation-exercises.ipynb"

pytestmark = needs_chromium


@pytest.fixture
def lab(tmp_path):
    course = tmp_path / "course"
    (course / ASSIGNMENT).parent.mkdir(parents=True)
    (course / ASSIGNMENT).write_text(released_texts()[COURSE / ASSIGNMENT], encoding="utf-8")
    command = [*CLEANWINDOW, course]
    with jupyter_server(command, tmp_path) as server, chromium_page() as page:
        yield Lab(page, server)


def test_a_newcomer_goes_from_the_welcome_to_a_mended_dispatcher(lab):
    assert lab.server["hostname"] == "127.0.0.1"
    assert lab.page.request.get(f"{lab.server['url']}api/contents").status == 403
    lab.open()
    expect(lab.page.locator(".lm-TabBar-tab.jp-mod-current")).to_contain_text("00-welcome")

    lab.open("lessons/02-isolation.ipynb")
    lab.run_all()
    view = lab.notebook.locator(".widget-vbox", has=lab.page.locator(".noUi-handle")).first
    bar = view.get_by_role("img").first
    full = bar.get_attribute("aria-label")
    view.locator(".noUi-handle").press("Home")
    expect(view).to_contain_text("New at turn 1")
    expect(bar).not_to_have_attribute("aria-label", full)

    lab.open(ASSIGNMENT)
    lab.run_all()
    check = lab.cell_with('check("fake-isolation")')
    expect(check).to_contain_text("Only the summary crosses (0 of 4 points)")
    expect(check.get_by_role("img")).to_have_count(2)
    expect(check).not_to_contain_text("Traceback")

    answer = lab.cell_with("SUBAGENT_PROMPT =")
    lab.rewrite(answer, solution_of("fake-isolation"))
    lab.run(answer)
    lab.run(check)
    expect(check).to_contain_text("fake-isolation: 10 of 10 points")
