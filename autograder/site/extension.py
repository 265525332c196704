"""The Sphinx extension that reads the course's notebooks, and the links in them."""

import json

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from autograder.site.pages import page_of


def setup(app: Sphinx) -> None:
    app.connect("source-read", _read_notebook)
    app.connect("doctree-read", _fit_links)


def _read_notebook(app: Sphinx, docname: str, source: list[str]) -> None:
    if app.env.doc2path(docname).suffix == ".ipynb":
        source[0] = page_of(json.loads(source[0]), f"{docname}.ipynb")


def _fit_links(_app: Sphinx, doctree: nodes.document) -> None:
    """A link to a file that has no page, such as source code or a solution, becomes its text."""
    for link in list(doctree.findall(addnodes.pending_xref)):
        if link.get("myst_link_uri"):
            link.replace_self(link[0].children)
        elif (link.get("reftargetid") or "").startswith("cell-id="):  # JupyterLab's own form.
            cell = link["reftargetid"].removeprefix("cell-id=")
            link["reftargetid"] = cell if cell.endswith("-task") else None
