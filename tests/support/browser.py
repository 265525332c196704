"""A real Jupyter server and a real Chromium, for the tests that use the course as people do."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000
CLEANWINDOW = [sys.executable, "-c", "from autograder.learner.launcher import main; main()"]
LAPTOP = {"width": 1366, "height": 768}

_CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, _CHROMIUM_NAMES)), None
)

# In CI a missing browser fails the tests instead of skipping them.
needs_chromium = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"),
    reason="Chromium is not on PATH, and CHROMIUM does not name it",
)

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def jupyter_server(command, scratch, *, cwd=None, dark=False):
    """Run a command that starts Jupyter, and give the server's record: url, token, hostname."""
    settings = {
        "apputils-extension/themes": {"theme": f"JupyterLab {'Dark' if dark else 'Light'}"},
        "notebook-extension/tracker": {"windowingMode": "none"},
    }
    for name, values in settings.items():
        path = scratch / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    folders = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    environment = os.environ | {name: str(scratch / folder) for name, folder in folders.items()}
    # As after the README's install, which does not activate the environment.
    path = [each for each in os.get_exec_path() if each != sysconfig.get_path("scripts")]
    environment["PATH"] = os.pathsep.join(path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shutil.rmtree(scratch / "runtime", ignore_errors=True)  # An earlier server's record.
    log = scratch / "jupyter.log"
    with log.open("w") as output:
        server = psutil.Popen(
            [*map(str, command), "--no-browser", f"--port={port}"],
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield json.loads(next((scratch / "runtime").glob("jpserver-*.json")).read_text())
    finally:
        if server.poll() is None:
            for process in [*server.children(recursive=True), server]:
                process.kill()
            server.wait()


def new_window(browser):
    """A page that shares no storage with any other."""
    context = browser.new_context(viewport=LAPTOP)
    context.set_default_timeout(PATIENCE_MS)
    return context.new_page()


@contextmanager
def chromium_page(*flags):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    arguments = [*quiet, "--disable-gpu", *flags]  # An imitated graphics card is slower than none.
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)
        page = new_window(browser)
        yield page
        browser.close()


class Lab:
    """JupyterLab, driven through its menus."""

    def __init__(self, page, server):
        self.page, self.server = page, server
        self.notebook = page.locator(".jp-NotebookPanel:not(.lm-mod-hidden)")
        self.current_tab = page.locator("#jp-main-dock-panel .lm-TabBar-tab.lm-mod-current")

    def open(self, path=None):
        """Open a notebook in a workspace of its own, or whatever the front page leads to."""
        route = f"lab/workspaces/{Path(path).stem}/tree/{path}" if path else ""
        self.page.goto(f"{self.server['url']}{route}?token={self.server['token']}")
        self.wait_for_kernel()

    def wait_for_kernel(self):
        # Not the notebook's own indicator, which also says idle before there is a kernel.
        expect(self.page.get_by_role("contentinfo")).to_contain_text("(ipykernel) | Idle")

    def menu(self, name, item):
        self.page.get_by_role("menuitem", name=name, exact=True).click()
        self.page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()

    def show_tab(self, name):
        self.page.locator("#jp-main-dock-panel .lm-TabBar-tabLabel", has_text=name).click()

    def save(self):
        with self.page.expect_response(lambda response: "/checkpoints" in response.url):
            self.menu("File", "Save Notebook")

    def run_all(self):
        self.menu("Run", "Run All Cells")
        prompts = self.notebook.locator(".jp-CodeCell .jp-InputPrompt")
        expect(prompts.filter(has_text=re.compile(r"\d")).first).to_be_attached()
        expect(prompts.filter(has_text="*")).to_have_count(0)

    def cell_with(self, text):
        editor = self.page.locator(".cm-content", has_text=text)
        return self.notebook.locator(".jp-CodeCell").filter(has=editor).first

    def run(self, cell):
        cell.locator(".jp-InputPrompt").click()
        cell.page.keyboard.press("Control+Enter")

    def rewrite(self, cell, source):
        cell.locator(".cm-content").click()
        cell.page.keyboard.press("ControlOrMeta+a")
        cell.page.keyboard.insert_text(source)
