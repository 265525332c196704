"""The whole course in the browser's Python. One kernel serves all of these tests."""

import json
import re

import pytest
from playwright.sync_api import expect
from support.bank import answers_to, setup_of, solution_of
from support.browser import needs_chromium
from support.lite import browser_lab

from autograder.course import lessons
from autograder.notebooks.assignments import assignments, source_of

pytestmark = [pytest.mark.slow, needs_chromium]

CHECK = "from autograder import check\ndef pass_back(steps):\n    {}\ncheck('warm-up')"


def code_cells(path):
    cells = json.loads(path.read_bytes())["cells"]
    return [(cell["id"], source_of(cell)) for cell in cells if cell["cell_type"] == "code"]


def start_afresh(lab, folder):
    assert not lab.execute(f"%reset -f\n__import__('os').chdir('/drive/{folder}')").error


# Subtests, since several workers would each start a kernel for separate tests.
def test_the_course_runs_in_the_browser(site, site_url, subtests):
    with browser_lab() as lab:
        lab.visit(site_url, "lessons/00-welcome.ipynb")
        lab.wait_for_kernel()
        for lesson_id in (each.id for each in lessons()):
            with subtests.test(f"lesson {lesson_id}"):
                start_afresh(lab, "lessons")
                for cell_id, code in code_cells(site / "files" / "lessons" / f"{lesson_id}.ipynb"):
                    assert (cell_id, lab.execute(code, cell_id).error) == (cell_id, "")
        for assignment in assignments().values():
            with subtests.test(f"starters of {assignment.id}"):
                every_starter_fails(lab, site, assignment)
            with subtests.test(f"solutions of {assignment.id}"):
                every_solution_passes(lab, site, assignment)
        with subtests.test("the map"):
            total = sum(len(each.exercise_ids) for each in assignments().values())
            page = lab.execute("print(open('/drive/course-map.md').read())").text
            assert f"{total} of {total} exercises passed" in page
        for part in (stopping, threads, what_needs_the_installed_course, odds_and_ends):
            with subtests.test(part.__name__):
                start_afresh(lab, "lessons")
                part(lab)
        lab.page.evaluate(
            "void jupyterapp.shell.currentWidget.sessionContext.session.kernel"
            ".requestExecute({code: 'import os; os.abort()'})"
        )
        expect(lab.status).to_contain_text("Python has crashed")


def every_starter_fails(lab, site, assignment):
    folder = f"exercises/{assignment.id}"
    start_afresh(lab, folder)
    cells = code_cells(site / "files" / folder / assignment.notebook.name)
    ran = {cell_id: lab.execute(code, cell_id) for cell_id, code in cells}
    assert [cell_id for cell_id, each in ran.items() if not each.goes_on] == []
    for exercise_id in assignment.exercise_ids:
        result = ran[f"{exercise_id}-check"]
        assert result.error.startswith("Not yet: 0 of") and "held" not in result.text, result


def every_solution_passes(lab, site, assignment):
    start_afresh(lab, f"exercises/{assignment.id}")
    cells = code_cells(site / "files" / "solutions" / assignment.id / assignment.notebook.name)
    for cell_id, code in cells:
        result = lab.execute(code, cell_id)
        assert not result.error, result
    kept = lab.execute("__import__('os').listdir('/drive/my-answers')").text
    assert [each for each in assignment.exercise_ids if f"{each}-1.py" not in kept] == []


def stopping(lab):
    lab.execute("import asyncio, queue, time; import autograder.judging.observe as observe")
    endless = ["while True: pass", "time.sleep(1e6)", "queue.Queue().get()"]
    for line in [*endless, "await asyncio.Event().wait()", "while True: print('more')"]:
        result = lab.execute(f"kept = 1; print('started')\n{line}", stop_at="started")
        assert result.error == f"The cell was interrupted at: {line}"
        assert not result.goes_on and len(result.text) < 20_000
    result = lab.execute(CHECK.format("print('started'); time.sleep(1e6)"), stop_at="started")
    assert result.error.startswith("The check was interrupted. · Your line 3")

    lab.execute("usual, observe.TIME_LIMIT = observe.TIME_LIMIT, 0.5")
    results = [
        lab.execute(CHECK.format(line)) for line in [*endless, "asyncio.run(asyncio.sleep(1e6))"]
    ]
    assert lab.execute("observe.TIME_LIMIT = usual; kept").text == "1"
    for result in results:
        assert "Stopped after 0.5 seconds" in result.text and "Your line 3" in result.text


def threads(lab):
    advice = "The browser has no threads. Use asyncio, or run this in the installed course."
    for line in ("import threading; threading.Thread().start()", "await asyncio.to_thread(int)"):
        assert advice in lab.execute(f"import asyncio\n{line}").error
    right = next(each for each in answers_to("fan-out", "right") if "ThreadPool" in each.source)
    result = lab.execute(f"{setup_of('fan-out')}\n{right.source}\ncheck('fan-out')")
    assert advice in result.text and "held, with no score" in result.text
    assert "0 of" not in result.text + result.error
    assert not lab.execute(f"{solution_of('fan-out')}\ncheck('fan-out')").error


def what_needs_the_installed_course(lab):
    lab.execute("import anthropic, cleanwindow")
    own_client = "anthropic.Anthropic(api_key='none', base_url='http://127.0.0.1:9').models.list()"
    for line in ("cleanwindow.connect(live=True)", own_client):
        assert "Live mode needs the installed course" in lab.execute(line).error
    assert "need the installed course" in lab.execute("!ls").text
    for line in ("%pip install rich", "!pip install rich"):
        (names,) = re.findall(r"standard library, and (.+?)\.", lab.execute(line).text)
        assert "numpy" in names and not lab.execute(f"import {names}").error


def odds_and_ends(lab):
    assert lab.execute("import numpy\nint(numpy.arange(4).sum())").text == "6"
    assert "RecursionError" in lab.execute("def again(): again()\nagain()").error
    exists = "__import__('os').path.exists('/drive/my-answers')"
    assert lab.execute(exists).text == "True"
    lab.page.evaluate("jupyterapp.serviceManager.contents.delete('my-answers')")
    assert lab.execute(exists).text == "False"
