"""`autograder site DIR`"""

import argparse
from pathlib import Path

from autograder.judging.render import printable
from autograder.site.build import build_site


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="a new or empty folder, or an earlier site"
    )


def run(options: argparse.Namespace) -> int:
    folder = options.folder.expanduser().resolve()
    build_site(folder)
    print(printable(f"The site is in {folder}."))
    print("To see it, run `python -m http.server -b 127.0.0.1` there, and open the address shown.")
    return 0
