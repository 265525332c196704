"""Two views of one notebook lose no saved text, on the site and in the installed course."""

import json
from contextlib import contextmanager

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect
from support.browser import CLEANWINDOW, Lab, chromium_page, jupyter_server, needs_chromium
from support.lite import BrowserLab, browser_lab

pytestmark = [pytest.mark.slow, needs_chromium]

NAME = "mine.ipynb"

_SOURCES = """async () => {
  const { contents } = jupyterapp.serviceManager;
  const [found, notebook] = [{}, { type: "notebook", format: "json" }];
  for (const { name } of (await contents.get("", { content: true })).content) {
    if (!name.endsWith(".ipynb")) continue;
    const { content } = await contents.get(name, { ...notebook, content: true });
    found[name] = [content.cells[0].source].flat().join("");
  }
  return found;
}"""
# In one step, so that the view cannot have looked at the file in between.
_WRITE_THEN_TYPE = """async ([content, typed]) => {
  const { context } = jupyterapp.shell.currentWidget;
  await navigator.locks.request(`clean-window ${context.path}`, async () => {
    const file = { type: "notebook", format: "json", content };
    await jupyterapp.serviceManager.contents.save(context.path, file);
    context.model.cells.get(0).sharedModel.setSource(typed);
  });
  await context.save();
}"""


def notebook_with(source, **cell):
    kernel = {"name": "python3", "display_name": "Python 3 (ipykernel)"}
    cells = [new_code_cell(source, **cell), *(new_code_cell("1") for _ in range(8))]
    return json.loads(nbformat.writes(new_notebook(cells=cells, metadata={"kernelspec": kernel})))


def upload(lab, source):
    file = {"name": NAME, "mimeType": "", "buffer": json.dumps(notebook_with(source)).encode()}
    with lab.page.expect_file_chooser() as chooser:
        lab.page.get_by_role("button", name="Upload Files").click()
    chooser.value.set_files(file)


def first_cell(lab):
    return lab.notebook.locator(".jp-CodeCell").first


def save(lab):
    lab.page.evaluate("jupyterapp.shell.currentWidget.context.save()")


def sources(lab):
    return lab.page.evaluate(_SOURCES)


@contextmanager
def on_the_site(request):
    site_url = request.getfixturevalue("site_url")
    with browser_lab() as lab:
        lab.visit(site_url, "")
        expect(lab.current_tab).to_have_text("course-map.md")
        upload(lab, "'starter'")
        expect(lab.page.locator(".jp-DirListing-item", has_text=NAME)).to_be_visible()
        tabs = [lab, BrowserLab(lab.page.context.new_page())]
        for tab in tabs:
            tab.visit(site_url, NAME)
        yield tabs


@contextmanager
def installed(request):
    scratch = request.getfixturevalue("tmp_path")
    course = scratch / "course"
    (course / "lessons").mkdir(parents=True)
    (course / NAME).write_text(json.dumps(notebook_with("'starter'")))
    (scratch / "config").mkdir()
    settings = {"LabApp": {"expose_app_in_browser": True}}
    (scratch / "config" / "jupyter_lab_config.json").write_text(json.dumps(settings))
    with jupyter_server([*CLEANWINDOW, course], scratch) as server, chromium_page() as page:
        tabs = [Lab(each, server) for each in (page, page.context.new_page())]
        for number, tab in enumerate(tabs):
            tab.page.goto(
                f"{server['url']}lab/workspaces/{number}/tree/{NAME}?token={server['token']}"
            )
        yield tabs


@pytest.mark.parametrize("two_tabs", [on_the_site, installed])
def test_no_saved_text_is_lost(two_tabs, request):
    with two_tabs(request) as (older, newer):
        for lab in (older, newer):
            first_cell(lab).locator(".jp-InputPrompt").click()  # Only one tab has the focus.
            lab.wait_for_kernel()
        an_older_tab_reloads(older, newer)
        newer.page.close()
        new_outputs_elsewhere_do_not_disturb_typing(older)
        both_versions_are_kept(older)
        an_upload_keeps_what_it_replaces(older)
        a_rename_keeps_what_it_replaces(older)


def an_older_tab_reloads(older, newer):
    first_cell(older).locator(".cm-content").click()
    newer.rewrite(first_cell(newer), "'answer'")
    save(newer)
    for key in ["Shift+Enter", "Shift+Enter", "Control+s", *["Shift+Enter"] * 4]:
        older.page.keyboard.press(key, delay=200)
    expect(first_cell(older)).to_contain_text("'answer'")
    older.page.evaluate("jupyterapp.commands.execute('notebook:undo-cell-action')")
    save(older)
    assert sources(older) == {NAME: "'answer'"}


def new_outputs_elsewhere_do_not_disturb_typing(lab):
    lab.page.evaluate(_WRITE_THEN_TYPE, [notebook_with("'answer'", execution_count=7), "'better'"])
    assert sources(lab) == {NAME: "'better'"}


def both_versions_are_kept(lab):
    first_cell(lab).locator(".cm-content").click()
    lab.page.evaluate(_WRITE_THEN_TYPE, [notebook_with("'theirs'"), "'mine'"])
    expect(first_cell(lab)).to_contain_text("'theirs'")
    lab.page.keyboard.type("add x", delay=100)  # Outside an editor, these keys delete cells.
    save(lab)
    expect(lab.notebook.locator(".jp-CodeCell")).to_have_count(len(notebook_with("")["cells"]))
    found = sources(lab)
    assert found.pop(NAME) == "'theirs'"
    ((copy, source),) = found.items()
    assert source == "'mine'"
    expect(lab.page.get_by_role("alert").filter(has_text=copy)).to_be_visible()


def an_upload_keeps_what_it_replaces(lab):
    upload(lab, "'uploaded'")
    expect(lab.page.get_by_role("button", name="Overwrite")).to_be_focused()
    lab.page.keyboard.press("Enter")
    expect(first_cell(lab)).to_contain_text("'uploaded'")
    save(lab)
    found = sources(lab)
    assert found.pop(NAME) == "'uploaded'"
    assert sorted(found.values()) == ["'mine'", "'theirs'"]


def a_rename_keeps_what_it_replaces(lab):
    copy = next(name for name in sources(lab) if name != NAME)
    # A server refuses this, and JupyterLite does it.
    rename = "names => jupyterapp.serviceManager.contents.rename(...names).catch(() => {})"
    lab.page.evaluate(rename, [copy, NAME])
    assert set(sources(lab).values()) == {"'mine'", "'theirs'", "'uploaded'"}
