"""The `autograder` command."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

from autograder.errors import UserError
from autograder.judging.render import printable

_COMMANDS = {
    "check": "grade notebooks, folders of them, or a .py file",
    "init": "make or update an instructor's course folder",
    "collect": "file an LMS download under submitted/",
    "grade": "grade a class into the gradebook, with feedback and grades.csv",
    "export": "write grades.csv, or fill in a Canvas or Moodle sheet",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(prog="autograder", description="Grades Clean Window work.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:  # Importing them all would load nbgrader for every check.
            command = importlib.import_module(f"autograder.commands.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    options = parser.parse_args(arguments)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A Windows pipe cannot encode ✓.
    try:
        return int(options.run(options))
    except (UserError, OSError) as error:
        print(printable(f"autograder: {error}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("autograder: interrupted", file=sys.stderr)
        return 130
