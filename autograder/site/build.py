"""Builds the whole site in a scratch folder, and only then moves it into place."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

from autograder.site.book import build_book
from autograder.site.folder import install, require_usable
from autograder.site.lab import build_lab, missing_tools
from cleanwindow.errors import UserError

_EXTRA_MODULES = ("furo", "jupyterlite_pyodide_kernel", "myst_parser", "pip", "sphinx")


def build_site(folder: Path) -> None:
    if not all(map(find_spec, _EXTRA_MODULES)):
        raise UserError('The site needs more packages. In the clone, run: pip install ".[site]"')
    require_usable(folder)
    if missing := missing_tools():
        names = " and ".join(missing)
        raise UserError(f"The site needs {names} on your PATH. Install Node.js 20 or newer.")
    with tempfile.TemporaryDirectory(prefix="clean-window-site-") as scratch:
        built = Path(scratch, "site")
        build_book(built)
        build_lab(built)
        (built / ".nojekyll").touch()  # Or GitHub Pages may leave out _static/.
        install(built, folder)
