"""Sphinx's settings for the book."""

project = html_title = "Clean Window"
extensions = ["myst_parser", "IPython.sphinxext.ipython_console_highlighting"]
extensions += ["autograder.site.extension"]
source_suffix = {".md": "markdown", ".ipynb": "markdown"}

# Read Markdown as Jupyter and GitHub do.
myst_enable_extensions = ["strikethrough"]
myst_heading_anchors = 4
smartquotes = False
highlight_language = "text"
suppress_warnings = ["myst.header", "myst.strikethrough", "misc.highlighting_failure"]

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["book.css"]
html_js_files = [("book.js", {"type": "module"})]
html_favicon = "static/icon.svg"
html_copy_source = html_show_copyright = html_show_sphinx = html_use_index = False
pygments_style = "a11y-light"
pygments_dark_style = "github-dark"
html_theme_options = {
    "top_of_page_buttons": [],
    "light_css_variables": {
        "color-brand-primary": "#00704f",
        "color-brand-content": "#0b62b0",
        "color-brand-visited": "#0b62b0",
        "fixed-colour-brightness": "1",
    },
    "dark_css_variables": {
        "color-brand-primary": "#4cd3a5",
        "color-brand-content": "#7cbcf5",
        "color-brand-visited": "#7cbcf5",
        "fixed-colour-brightness": "1.35",
    },
}
