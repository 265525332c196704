"""The site, built once by the real command for all the tests and workers that need it."""

import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest
from filelock import FileLock

SUB_PATH = "/some/course/"


@pytest.fixture(scope="session")
def site_extra():
    """In CI a missing extra fails the tests instead of skipping them."""
    if not os.environ.get("CI") and not find_spec("sphinx"):
        pytest.skip('the site needs: pip install -e ".[site]"')


@pytest.fixture(scope="session")
def site(site_extra, tmp_path_factory):
    """Set CLEAN_WINDOW_SITE to test a site that you have already built."""
    if given := os.environ.get("CLEAN_WINDOW_SITE"):
        return Path(given).resolve()
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    folder, errors = shared / "built-site", shared / "built-site.errors"
    with FileLock(shared / "built-site.lock"):
        if not errors.exists():
            command = [sys.executable, "-m", "autograder", "site", folder]
            done = subprocess.run(command, cwd=shared, capture_output=True, check=False)
            errors.write_bytes(done.stderr)
    assert errors.read_bytes().decode(errors="replace") == ""
    assert (folder / "index.html").exists()
    return folder


class _UnderSubPath(SimpleHTTPRequestHandler):
    def send_head(self):
        return super().send_head() if self.path.startswith(SUB_PATH) else self.send_error(404)

    def translate_path(self, path):
        return super().translate_path(f"/{path.removeprefix(SUB_PATH)}")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def site_url(site):
    """Where a plain static host serves the site. It ends with a slash."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_UnderSubPath, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{SUB_PATH}"
        server.shutdown()
