"""The course as a static website: a book to read, and JupyterLab in the page."""
