"""The site, built once by the real command for all the tests and workers that need it."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from filelock import FileLock
from support.lite import static_host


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


@pytest.fixture(scope="session")
def site_url(site, tmp_path_factory):
    """Where a plain static host serves the site, below its top. It ends with a slash."""
    host = tmp_path_factory.mktemp("host")
    shutil.copytree(site, host / "some" / "course", copy_function=shutil.copyfile)
    with static_host(host) as (url, _):
        yield f"{url}some/course/"
