"""Builds the whole site in a scratch folder, and only then moves it into place."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

from autograder.errors import UserError
from autograder.site.book import build_book
from autograder.site.folder import install, require_usable

_EXTRA_MODULES = ("furo", "myst_parser", "sphinx")


def build_site(folder: Path) -> None:
    if not all(map(find_spec, _EXTRA_MODULES)):
        raise UserError('The site needs more packages. In the clone, run: pip install ".[site]"')
    require_usable(folder)
    with tempfile.TemporaryDirectory(prefix="clean-window-site-") as scratch:
        built = Path(scratch, "site")
        build_book(built)
        (built / ".nojekyll").touch()  # Or GitHub Pages may leave out _static/.
        install(built, folder)
