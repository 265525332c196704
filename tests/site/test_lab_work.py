"""A learner's work in the browser's storage: from the last release, to a file, and back."""

import json
from base64 import b64encode

import pytest
from playwright.sync_api import expect
from support.bank import solution_of
from support.browser import needs_chromium, new_window
from support.lite import BrowserLab, browser_lab

pytestmark = [pytest.mark.slow, needs_chromium]

FIRST = "exercises/01-window/01-window-exercises.ipynb"
SECOND = "exercises/02-isolation/02-isolation-exercises.ipynb"
ANSWER = "my-answers/fake-isolation-1.py"
SCORE = ".clean-window/progress/{}.json"

# As the site of version 0.2.0 stored them: the database, its stores, and their records.
_STORE = """async (stores) => {
  const request = indexedDB.open(`JupyterLite Storage - ${new URL(".", location).pathname}`, 6);
  request.onupgradeneeded = () => {
    for (const [name, records] of Object.entries(stores)) {
      const store = request.result.createObjectStore(name);
      for (const [key, value] of Object.entries(records)) store.put(value, key);
    }
  };
  await new Promise((resolve) => (request.onsuccess = resolve));
  request.result.close();
}"""
_SLOW_SAVE = """() => {
  const { contents } = jupyterapp.serviceManager;
  const { save } = contents;
  contents.save = async (...file) => {
    contents.save = save;
    await new Promise((resolve) => setTimeout(resolve, 3000));
    return save.apply(contents, file);
  };
}"""


def record(path, content):
    when = "2026-12-31T12:00:00.000Z"
    kind, form = "notebook", "json"
    if isinstance(content, list):
        kind = "directory"
    elif isinstance(content, str):
        kind, form, content = "file", "base64", b64encode(content.encode()).decode()
    names = {"name": path.split("/")[-1], "path": path, "created": when, "last_modified": when}
    return names | {"type": kind, "format": form, "content": content, "writable": True, "size": 1}


def store(page, site_url, files):
    folders = ["my-answers", ".clean-window", ".clean-window/progress"]
    files = {name: [] for name in folders} | files
    was_open = {f"notebook:{FIRST}": {"data": {"path": FIRST, "factory": "Notebook"}}}
    page.goto(f"{site_url}README.html")
    stores = {
        "files": {path: record(path, content) for path, content in files.items()},
        "statedb": {"default": {"data": was_open, "metadata": {"id": "default"}}},
    }
    page.evaluate(_STORE, stores)


def notebook(site, path, added="", **output):
    found = json.loads((site / "files" / path).read_bytes())
    cell = next(each for each in found["cells"] if each["cell_type"] == "code")
    cell |= {"source": "".join(cell["source"]) + added, **output}
    return found


def score(points):
    return json.dumps({"format": 1, "score": points})


def restore(lab, file):
    with lab.page.expect_file_chooser() as chooser:
        lab.page.get_by_role("button", name="Restore…").click()
    chooser.value.set_files(file)
    dialog = lab.page.get_by_role("dialog").filter(has_text="estore")
    text = dialog.inner_text()
    dialog.get_by_role("button").last.click()
    return text


def test_work_outlives_an_update_and_moves_to_another_browser(site, site_url, tmp_path, subtests):
    with browser_lab() as lab:
        page = lab.page
        page.add_init_script("navigator.storage.persist = () => (window.askedToPersist = true)")
        old = {
            FIRST: notebook(site, FIRST, "# first, at home"),
            SECOND: notebook(site, SECOND, "# my wörds ✓"),
            ANSWER: "# at home ✓",
            SCORE.format("fake-isolation"): score(10),
            SCORE.format("agent-loop"): score(1),
        }
        store(page, site_url, old)
        page.get_by_role("button", name="Toggle Light / Dark").last.click()
        assert page.evaluate("localStorage.theme") == "dark"
        lab.visit(site_url, SECOND)
        lab.wait_for_kernel()
        with subtests.test("stored work opens, and only the notebook that was asked for"):
            expect(lab.cell_with("# my wörds ✓")).to_be_attached()
            expect(page.locator(".jp-NotebookPanel")).to_have_count(1)
            assert len(page.workers) == 1
        with subtests.test("the theme is the book's"):
            expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
        with subtests.test("saving"):
            saving_goes_on_while_python_is_busy(lab)
            assert page.evaluate("window.askedToPersist")
        with subtests.test("the top folder"):
            a_pass_in_the_top_folder_is_recorded(lab, site)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download all my work").click()
        download.value.save_as(backup := tmp_path / download.value.suggested_filename)

        other = BrowserLab(new_window(page.context.browser))
        page.close()
        here = {
            FIRST: notebook(site, FIRST, "# first, at school"),
            SECOND: notebook(site, SECOND, execution_count=1),
            ANSWER: "# at school",
            SCORE.format("fake-isolation"): score(3),
            SCORE.format("agent-loop"): score(2),
        }
        store(other.page, site_url, here)
        other.visit(site_url, "")
        expect(other.current_tab).to_have_text("course-map.md")
        with subtests.test("bad files"):
            a_bad_file_changes_nothing(other, backup)
        with subtests.test("restoring"):
            restoring_loses_nothing(other, backup)
        other.page.go_back()
        assert other.page.url == f"{site_url}README.html"


def saving_goes_on_while_python_is_busy(lab):
    page, cell = lab.page, lab.cell_with("SUBAGENT_PROMPT =")
    page.evaluate(
        "void jupyterapp.shell.currentWidget.sessionContext.session.kernel"
        ".requestExecute({code: 'while True: pass'})"
    )
    page.evaluate(_SLOW_SAVE)
    lab.rewrite(cell, "# SUBAGENT_PROMPT = one")
    page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
    page.keyboard.insert_text(" two")
    # After so slow a save, JupyterLab's own timer would wait 30 seconds.
    page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty", timeout=25_000)
    assert "one two" in lab.stored(SECOND)
    page.evaluate("jupyterapp.commands.execute('notebook:interrupt-kernel')")


def a_pass_in_the_top_folder_is_recorded(lab, site):
    lab.page.evaluate("jupyterapp.commands.execute('filebrowser:go-to-path', {path: '/'})")
    with lab.page.expect_file_chooser() as chooser:
        lab.page.get_by_role("button", name="Upload Files").click()
    chooser.value.set_files(site / "files" / FIRST)
    name = FIRST.split("/")[-1]
    lab.page.locator(".jp-DirListing-item", has_text=name).dblclick()
    expect(lab.current_tab).to_have_text(name)
    lab.wait_for_kernel()
    code = f"from autograder import check\n{solution_of('window-size')}\ncheck('window-size')"
    assert not lab.execute(code).error
    assert "Clean Window: 2 of" in lab.stored("course-map.md")


def a_bad_file_changes_nothing(lab, backup):
    work = json.loads(backup.read_bytes())
    before = lab.names_in("")

    def with_file(**file):
        return json.dumps(work | {"files": [*work["files"], file]}).encode()

    for content, reason in [
        (b"", "not a file from"),
        (backup.read_bytes()[:-9], "damaged"),
        (json.dumps({"cells": []}).encode(), "not a file from"),
        (json.dumps(work | {"clean_window_work": 2}).encode(), "newer course"),
        (with_file(path="../x", format="text", content=""), "damaged"),
        (with_file(path="x", format="base64", content="!"), "damaged"),
    ]:
        (bad := backup.with_name("bad.json")).write_bytes(content)
        assert reason in restore(lab, bad)
    with bad.open("wb") as file:
        file.truncate(100_000_001)
    assert "limit of 100 MB. Nothing was changed." in restore(lab, bad)
    assert lab.names_in("") == before


def restoring_loses_nothing(lab, backup):
    copy = FIRST.replace(".ipynb", " (restored 1).ipynb")
    assert copy in restore(lab, backup)
    expect(lab.page.locator(".jp-MarkdownViewer h1")).to_contain_text("Clean Window: 2 of")
    assert "(restored" not in restore(lab, backup)
    assert "at school" in lab.stored(FIRST) and "at home" in lab.stored(copy)
    assert "one two" in lab.stored(SECOND)  # This browser had only run it.
    assert len(lab.names_in("exercises/01-window")) == 2
    answers = [name for name in lab.names_in("my-answers") if name.startswith("fake-isolation")]
    assert [lab.stored(f"my-answers/{name}") for name in answers] == ["# at school", "# at home ✓"]
    scores = [lab.stored(SCORE.format(each)) for each in ("fake-isolation", "agent-loop")]
    assert scores == [score(10), score(2)]
