"""A learner with nothing installed: from the book to a notebook that is handed in."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect
from support import course_folder
from support.bank import solution_of
from support.browser import needs_chromium
from support.lite import browser_lab, static_host
from support.marking import scores

from autograder.cli import main
from autograder.files import write_whole
from autograder.judging.exercise import exercise_named

pytestmark = [pytest.mark.slow, needs_chromium]

ASSIGNMENT = "exercises/02-isolation/02-isolation-exercises.ipynb"
POINTS = exercise_named("fake-isolation").max_score


def publish_a_change(site, path):
    notebook = json.loads((site / "files" / path).read_bytes())
    notebook["cells"][0]["source"] = "# From the second build"
    write_whole(site / "files" / path, json.dumps(notebook).encode())


def test_from_the_book_to_a_grade(site, tmp_path, monkeypatch, capsys):
    for name in ("ours", "theirs"):
        shutil.copytree(site, tmp_path / "host" / name, copy_function=shutil.copyfile)
    with static_host(tmp_path / "host") as (host, sent), browser_lab() as tab:
        page = tab.page
        page.goto(f"{host}ours/lessons/02-isolation.html")
        hidden = page.frame_locator("iframe.lab")  # Python starts while the learner reads.
        expect(hidden.locator("#clean-window-bar")).to_contain_text("saved in this browser")
        page.keyboard.press("PageDown")
        page.wait_for_function("scrollY > 0")
        lab = tab.press_run_button()
        lab.wait_for_kernel()
        lab.run_all()
        expect(lab.notebook.locator(".clean-window-live").first).to_be_attached()
        assert sent.count(os.fspath(tmp_path / "host/ours/python/library.bin")) == 1

        lab.notebook.locator(f'a[href*="{course_folder.NOTEBOOK}"]').last.click()
        expect(lab.current_tab).to_have_text(course_folder.NOTEBOOK)
        lab.wait_for_kernel()
        lab.run_all()
        check = lab.cell_with('check("fake-isolation")')
        expect(check).to_contain_text(f"Not yet: 0 of {POINTS} points")
        expect(lab.cell_with('check("leak-hunt")')).to_contain_text("Not yet")

        answer = lab.cell_with("SUBAGENT_PROMPT =")
        lab.rewrite(answer, solution_of("fake-isolation") + "\n# My own words.")
        page.keyboard.press("Control+Enter")
        lab.run(check)
        expect(check).to_contain_text(f"✓ fake-isolation: {POINTS} of {POINTS} points")
        expect(check.locator(".jp-InputPrompt")).not_to_contain_text("*")
        expect(lab.current_tab).not_to_contain_class("jp-mod-dirty")  # Nobody pressed Ctrl+S.

        assert page.url == f"{host}ours/lab/index.html?path={ASSIGNMENT}"
        page.go_back()
        expect(page.locator("iframe.lab")).to_be_hidden()
        page.go_forward()
        expect(check).to_be_visible()

        for path in (ASSIGNMENT, "lessons/03-cost.ipynb"):
            publish_a_change(tmp_path / "host" / "ours", path)
        page.reload()
        lab = tab
        lab.wait_for_kernel()
        expect(page.locator(".jp-NotebookPanel")).to_have_count(1)
        expect(lab.current_tab).to_have_text(course_folder.NOTEBOOK)
        assert len(page.workers) == 1
        with page.expect_download() as download:
            page.get_by_role("button", name="Download this notebook").click()
        notebook = tmp_path / download.value.suggested_filename
        download.value.save_as(notebook)
        assert "From the second build" in lab.stored("lessons/03-cost.ipynb")
        assert lab.stored("my-answers/fake-isolation-1.py")
        lab.open_file("course-map.md")
        expect(page.locator(".jp-MarkdownViewer h1")).to_contain_text("Clean Window: 1 of")
        page.go_back()
        expect(page.get_by_role("link", name="Run this lesson")).to_be_visible()

        lab.visit(f"{host}theirs/", "course-map.md")
        expect(page.locator(".jp-MarkdownViewer h1")).to_contain_text("Clean Window: 0 of")
        assert "My own words" not in lab.stored(ASSIGNMENT)

    assert notebook.name == course_folder.NOTEBOOK and b"My own words" in notebook.read_bytes()
    assert main(["check", str(notebook), "--json"]) == 1
    results = json.loads(capsys.readouterr().out)["results"]
    assert sum(result["score"] for result in results) == POINTS

    course = course_folder.enter_course(tmp_path, monkeypatch)
    assert course_folder.collect({f"007/{notebook.name}": notebook.read_bytes()}) == 0
    assert course_folder.autograder("grade", "--unconfined") == 0
    assert float(scores(course)["007"][1]) == POINTS


@pytest.mark.parametrize(
    ("removal", "reason"),
    [
        ("delete globalThis.WebAssembly", "no WebAssembly"),
        ("delete Navigator.prototype.serviceWorker", "does not allow service workers"),
        ("IDBFactory.prototype.open = () => { throw new Error() }", "save your work"),
    ],
)
def test_a_browser_that_lacks_something_is_told_at_once(site_url, removal, reason):
    with browser_lab() as lab:
        lab.page.add_init_script(removal)
        lab.page.route("**/build/**", lambda route: route.abort())  # It must not wait for these.
        lab.visit(site_url, ASSIGNMENT)
        expect(lab.status).to_contain_text(reason)
