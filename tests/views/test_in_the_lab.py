"""What a reader meets around the views and the lessons' cells, in a narrow, dark JupyterLab."""

import re

import nbformat
import pytest
from playwright.sync_api import expect
from support.browser import CLEANWINDOW, Lab, chromium_page, jupyter_server, needs_chromium

pytestmark = [pytest.mark.slow, needs_chromium]

FAN_OUT = """\
import asyncio
from cleanwindow import Toolset, connect, connect_async, run_loop, run_loop_async
from cleanwindow.mock.script import Reply

def script(request):
    print("Asked", 6 * 7)
    return Reply("Done.", pauses=[0.1] * 3000)

task = [{"role": "user", "content": "Look."}]"""
CELLS = {
    "explorer": "from cleanwindow.views.cost_explorer import cost_explorer\ncost_explorer()",
    "setup": FAN_OUT,
    "gather": "client = connect_async(script=script)\n"
    "await asyncio.gather(*(run_loop_async(client, task, Toolset()) for _ in range(3)))",
    "in turn": "run_loop(connect(script=script), task, Toolset())",
    "cancelled": "lost = asyncio.create_task(asyncio.sleep(9))\nlost.cancel()\nawait lost",
    "path": "from cleanwindow.claude_code import read_session\nread_session('~.claude/1.jsonl')",
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("lab")
    (course := scratch / "course").mkdir()
    kernel = {"name": "python3", "display_name": "Python 3 (ipykernel)"}
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS.values()]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, course / "lesson.ipynb")
    command = [*CLEANWINDOW, course]
    with jupyter_server(command, scratch, dark=True) as server, chromium_page() as page:
        page.set_viewport_size({"width": 800, "height": 1000})
        lab = Lab(page, server)
        lab.path = course / "lesson.ipynb"
        lab.open("lesson.ipynb")
        run(lab, "setup")
        expect(run(lab, "explorer").get_by_placeholder("Main window")).to_be_visible()
        yield lab


def run(lab, name):
    """Starts a cell, and gives its output."""
    cell = lab.notebook.locator(".jp-CodeCell").nth(list(CELLS).index(name))
    expect(lab.notebook.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
    lab.wait_for_kernel()  # It would drop a cell that was sent before the last one had failed.
    lab.run(cell)
    return cell.locator(".jp-OutputArea")


def test_the_cost_explorer_fits_a_narrow_window(lab):
    sticking_out = lab.page.locator(".clean-window-live").evaluate(
        """view => [...view.querySelectorAll("*")]
            .filter(each => each.getBoundingClientRect().right > view.getBoundingClientRect().right)
            .map(each => each.outerHTML.slice(0, 80))"""
    )
    assert sticking_out == []
    handle = lab.page.locator(".clean-window-live .widget-slider").first.bounding_box()
    assert lab.page.get_by_placeholder("Main window").bounding_box()["y"] == handle["y"]


def test_a_menus_arrow_is_bright_in_the_dark_theme(lab):
    menu = lab.page.locator(".clean-window-live select").first
    brightest = lab.page.evaluate(
        """async png => {
            const picture = await createImageBitmap(new Blob([new Uint8Array(png)]));
            const canvas = new OffscreenCanvas(picture.width, picture.height).getContext("2d");
            canvas.drawImage(picture, 0, 0);
            const arrow = canvas.getImageData(picture.width - 20, 4, 16, picture.height - 8);
            return Math.max(...arrow.data.filter((_, index) => index % 4 === 1));
        }""",
        list(menu.screenshot()),
    )
    assert brightest > 180


def test_ctrl_s_in_a_number_box_saves(lab):
    box = lab.page.get_by_placeholder("Main window")
    box.fill("77k")
    box.press("Enter")
    expect(lab.page.locator(".clean-window-saved")).to_contain_text("Main window: 77,000")
    # Only a save by hand makes a checkpoint, so JupyterLab's autosave cannot pass this.
    with lab.page.expect_response(lambda each: "/checkpoints" in each.url, timeout=30_000):
        box.press("ControlOrMeta+s")
    assert "Main window: 77,000" in lab.path.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["gather", "in turn"])
def test_an_interrupt_names_the_readers_line_and_shows_no_traceback(lab, name):
    output = run(lab, name)
    expect(output).to_contain_text("Asked 42")
    lab.menu("Kernel", "Interrupt Kernel")
    expect(output).to_contain_text(f"interrupted at: {CELLS[name].splitlines()[-1]}")
    expect(output).not_to_contain_text("Traceback")


def test_awaiting_a_cancelled_task_is_a_bug_and_keeps_its_traceback(lab):
    expect(run(lab, "cancelled")).to_contain_text(re.compile("Traceback.*await lost", re.DOTALL))


def test_a_mistyped_path_is_one_line(lab):
    line = re.compile(r"^\s*Cannot read ~\.claude/1\.jsonl: .*\.\s*$")
    expect(run(lab, "path")).to_have_text(line)
