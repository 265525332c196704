"""What the HTML of every view has in common: escaping, and colours that follow the theme."""

import re

from jinja2 import Environment, StrictUndefined, Template

# An untrusted notebook drops any style that uses a variable. Text then takes the page's own colour,
# which is fine for `ink` and `faint`. The rest must not be lost, so each suits light and dark.
THEME = {
    "ink": "var(--jp-content-font-color1, CanvasText)",
    "faint": "var(--jp-content-font-color2, GrayText)",
    "line": "#8888",
    "track": "#8882",
    "good": "#2d9145",
    "bad": "#dc3535",
}

_STYLE = (
    "font-size: 13px; line-height: 1.45; "
    "font-family: var(--jp-content-font-family, system-ui, sans-serif); "
    f"color: {THEME['ink']}; min-width: 0; max-width: 900px; "
    "overflow-wrap: break-word; overflow-wrap: anywhere"
)

# Marks a view's outermost element. JupyterLab would typeset the text between two dollar signs.
ROOT = f'class="clean-window mathjax_ignore tex2jax_ignore" style="{_STYLE}"'

_environment = Environment(
    autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_environment.globals |= THEME
_environment.filters["commas"] = "{:,}".format


def template(source: str) -> Template:
    """A template that escapes every value, inside a view's outermost element.

    It can use the names in THEME and the filter `commas`.
    """
    unindented = re.sub(r"\n +", "\n", source)  # Notebooks save every byte.
    return _environment.from_string(f"<div {ROOT}>{unindented}</div>")
