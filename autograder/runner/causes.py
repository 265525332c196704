"""Errors that say more about the grading machine than about the code that met them."""

import socket
import sys
import tempfile
import traceback
from collections.abc import Iterator
from errno import EACCES, EAGAIN, ENOMEM, ENOSPC, ENOSYS, EPERM
from pathlib import Path
from types import ModuleType

from autograder.runner.shell import CommandRefused
from cleanwindow.mock.api import ScriptError

_NO_FILE = "it reads a file or folder that the grader does not have"
_REFUSED = "confinement refused something that it does"
_EXHAUSTED = "the machine ran out of memory, threads or disk space"
_BY_NUMBER = dict.fromkeys((EPERM, EACCES, ENOSYS), _REFUSED)
_BY_NUMBER |= dict.fromkeys((EAGAIN, ENOMEM, ENOSPC), _EXHAUSTED)
_HERE = sys.version_info[:2]
_LAZY_ANNOTATIONS = (3, 14)


def cause_of(error: BaseException, python: tuple[int, ...], top_level: bool) -> str | None:
    """Why code that raised this here may have worked for its author, who ran it on `python`."""
    causes = (_cause(each, python or _HERE, top_level) for each in _with_its_origins(error))
    return next(filter(None, causes), None)


def _cause(error: BaseException, python: tuple[int, ...], top_level: bool) -> str | None:
    theirs, ours = (".".join(map(str, each)) for each in (python, _HERE))
    other_python = f"it was written on Python {theirs}, and fails on the grader's {ours}"
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    raised_in = frames[-1].f_globals.get("__name__") if frames else None
    match error:
        case ModuleNotFoundError(name=str(module)):
            return f"it imports {module}, which is not installed where it was graded"
        case ImportError(name=str(module)) if module.partition(".")[0] in sys.stdlib_module_names:
            return other_python if python != _HERE else None
        case ImportError(name=str(module)):
            return f"it imports something that the grader's version of {module} does not have"
        case AttributeError(obj=ModuleType()) if python > _HERE:
            return other_python
        case SyntaxError() if top_level and python > _HERE:
            return other_python
        case NameError() if top_level and python >= _LAZY_ANNOTATIONS > _HERE:
            return other_python
        case CommandRefused():
            return "it runs a shell command, which the grader refuses"
        case EOFError():
            return "it asks for input, which the grader cannot give"
        case FileNotFoundError():
            return _NO_FILE if top_level or not _in_a_scenarios_folder(error.filename) else None
        case OSError() if raised_in == "IPython.utils.path":  # %run
            return _NO_FILE
        case socket.gaierror():
            return _REFUSED
        case OSError(errno=int(number)):
            return _BY_NUMBER.get(number)
        case KeyError() if raised_in == "os":
            return "it reads an environment variable that the grader does not have"
        case KeyError() if frames and "getpwuid" in frames[-1].f_code.co_names:
            return _REFUSED
        case RuntimeError(args=["can't start new thread"]):
            return _EXHAUSTED
        case ScriptError():
            return "the course's scripted model failed"
    return None


def _with_its_origins(error: BaseException) -> Iterator[BaseException]:
    found = [error]
    for each in found:
        yield each
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        for origin in (each.__cause__, each.__context__, *members):
            if origin is not None and origin not in found:
                found.append(origin)


def _in_a_scenarios_folder(filename: object) -> bool:
    """A scenario makes its own files, so they are the same on every machine."""
    temporary = Path(tempfile.gettempdir())
    return any(each.parent == temporary and each.is_dir() for each in Path(str(filename)).parents)
