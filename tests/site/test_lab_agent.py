"""A learner with nothing installed leaves with their own agent.py."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect
from support.bank import solution_of
from support.browser import needs_chromium
from support.lite import browser_lab

pytestmark = [pytest.mark.slow, needs_chromium]

LOOP = solution_of("agent-loop").replace("result_for", "my_result")


def solve(lab, starter, answer, exercise_id):
    lab.rewrite(lab.cell_with(starter), answer)
    lab.page.keyboard.press("Control+Enter")
    lab.run(check := lab.cell_with(f'check("{exercise_id}")'))
    expect(check).to_contain_text(f"✓ {exercise_id}:")
    expect(check.locator(".jp-InputPrompt")).not_to_contain_text("*")


def test_from_a_loop_to_a_downloaded_agent(site_url, tmp_path):
    with browser_lab() as lab:
        page = lab.page
        lab.visit(site_url, "exercises/01-window/01-window-exercises.ipynb")
        lab.wait_for_kernel()
        lab.run(lab.cell_with("from autograder import"))
        solve(lab, "def agent_loop", LOOP, "agent-loop")

        lab.open_file("exercises/11-your-agent/11-your-agent-exercises.ipynb")
        expect(lab.current_tab).to_have_text("11-your-agent-exercises.ipynb")
        lab.wait_for_kernel()
        for text in ("from autograder import", "def agent_loop", "my_parts()"):
            lab.run(lab.cell_with(text))
        lab.run(lab.cell_with("# Your answer to agent-loop"))
        solve(lab, "def main_turn", solution_of("your-agent"), "your-agent")
        lab.run(write := lab.cell_with("write_agent()"))
        expect(write).to_contain_text("Your agent has")

        page.locator(".jp-BreadCrumbs-home").click()
        page.locator(".jp-DirListing-item", has_text="agent.py").click(button="right")
        with page.expect_download() as download:
            page.locator(".lm-Menu-itemLabel").get_by_text("Download", exact=True).click()
        download.value.save_as(program := tmp_path / download.value.suggested_filename)

        lab.notebook.locator('a[href*="11-your-agent.ipynb"]').last.click()
        expect(lab.current_tab).to_have_text("11-your-agent.ipynb")
        lab.wait_for_kernel()
        lab.run_all()
        expect(lab.cell_with("agent.main_turn(client")).to_contain_text("your own agent.py")
        for form in ("def streaming_subagent", "def runner_subagent"):
            expect(lab.cell_with(form)).to_contain_text("billing.py:2, in renew")
        lab.notebook.get_by_role("link", name="The cheat sheet").click()
        expect(page.locator(".jp-MarkdownViewer h1")).to_contain_text("Cheat sheet")
        assert lab.names_in("solutions/11-your-agent")[-1] == "agent.py"

    assert program.name == "agent.py" and "my_result" in program.read_text(encoding="utf-8")
    usage = subprocess.check_output([sys.executable, program, "--help"], text=True)
    assert "folder" in usage


def test_the_cheat_sheet_prints_on_one_sheet(site_url):
    with browser_lab() as lab:
        lab.page.goto(f"{site_url}lessons/11-your-agent.html")
        lab.page.get_by_role("link", name="The cheat sheet").click()
        expect(lab.page.locator("#cheat-sheet h1")).to_be_visible()
        margins = dict.fromkeys(("top", "right", "bottom", "left"), "1cm")
        assert lab.page.pdf(format="A4", margin=margins).count(b"/Type /Page\n") == 1
