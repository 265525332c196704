"""The built site's JupyterLab, in a Chromium that can reach no other host."""

import json
import re
import threading
from base64 import b64decode
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from playwright.sync_api import expect

from support.browser import Lab, chromium_page

_ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")

_EXECUTE = """async ({ code, cellId, stopAt }) => {
  const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
  const future = kernel.requestExecute({ code }, true, { cellId });
  const [texts, errors] = [[], []];
  future.onIOPub = ({ content }) => {
    if (content.traceback) errors.push(content.traceback.join("\\n"));
    texts.push(content.text ?? content.data?.["text/plain"] ?? "");
    if (stopAt && content.text?.includes(stopAt)) kernel.interrupt();
  };
  const { content } = await future.done;
  return { text: texts.join(""), error: errors.join(""), goes_on: content.status === "ok" };
}"""


@contextmanager
def static_host(folder):
    """Gives the address of a plain file server, and the list of the files that it has sent."""
    sent = []

    class Handler(SimpleHTTPRequestHandler):
        def copyfile(self, source, destination):
            sent.append(self.translate_path(self.path))
            super().copyfile(source, destination)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", sent
        server.shutdown()


@contextmanager
def browser_lab():
    """Fails if a page or a worker so much as tries another host."""
    with chromium_page(_ONLY_LOOPBACK) as page:
        urls = []
        page.context.on("request", lambda request: urls.append(urlsplit(request.url)))
        yield BrowserLab(page)
        assert {url.hostname for url in urls} <= {"127.0.0.1", None}


@dataclass
class Ran:
    text: str
    error: str
    goes_on: bool
    """Whether Run All would run the next cell."""


class BrowserLab(Lab):
    def __init__(self, page):
        super().__init__(page, server=None)
        self.status = page.locator("#clean-window-bar").get_by_role("status")

    def visit(self, site_url, path):
        self.page.goto(f"{site_url}lab/index.html?path={path}")

    def press_run_button(self):
        """On a page of the book. Gives the lab that then fills the window."""
        self.page.locator("a.run").click()
        frame = self.page.locator("iframe.lab")
        expect(frame).to_be_visible()
        return BrowserLab(frame.element_handle().content_frame())

    def open_file(self, path):
        self.page.evaluate(
            "path => void jupyterapp.commands.execute('docmanager:open', {path})", path
        )

    def stored(self, path):
        """A file's text, or a folder's listing as JSON."""
        read = "path => jupyterapp.serviceManager.contents.get(path, {content: true})"
        file = self.page.evaluate(read, path)
        if file["format"] == "base64":
            return b64decode(file["content"]).decode()
        return file["content"] if file["format"] == "text" else json.dumps(file["content"])

    def names_in(self, folder):
        return sorted(each["name"] for each in json.loads(self.stored(folder)))

    def wait_for_kernel(self):
        super().wait_for_kernel()
        expect(self.status).to_contain_text("saved in this browser")

    def execute(self, code, cell_id="a-cell", stop_at=None):
        """Run code in the open notebook's kernel. Press stop once it has printed `stop_at`."""
        ran = self.page.evaluate(_EXECUTE, {"code": code, "cellId": cell_id, "stopAt": stop_at})
        return Ran(**ran | {"error": _COLOUR.sub("", ran["error"])})
