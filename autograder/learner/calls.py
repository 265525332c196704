"""What the functions that a learner calls have in common."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from cleanwindow.errors import UserError

P = ParamSpec("P")


def usage(line: str) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """A call that does not fit the function's signature and types gets this line."""

    def decorate(function: Callable[P, None]) -> Callable[P, None]:
        @wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> None:
            try:
                given = inspect.signature(function).bind(*args, **kwargs).arguments
            except TypeError:
                raise UserError(line) from None
            for name, value in given.items():
                if isinstance(value, bool) or not isinstance(value, function.__annotations__[name]):
                    raise UserError(line)
            function(*args, **kwargs)

        return checked

    return decorate


def callers_names() -> dict[str, Any]:
    """For a function with a `usage`: all that is defined where the learner called it."""
    caller = sys._getframe(3)
    return caller.f_globals | dict(caller.f_locals)
