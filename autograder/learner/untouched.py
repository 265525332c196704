"""Tells a starter from an attempt by what is defined, since a check may have no source to read."""

import dis
import inspect
from types import CodeType
from typing import Any

from autograder.judging.exercise import Exercise
from autograder.judging.runs import Namespace
from autograder.notebooks.assignments import assignments


def is_untouched(exercise: Exercise, namespace: Namespace) -> bool:
    """Whether nothing is defined yet, or all that the starter defines is as it was given."""
    if not any(name in namespace for name in exercise.names):
        return True
    for assignment in assignments().values():
        if exercise.id in assignment.solutions:
            starter = dict(namespace)
            try:
                exec(assignment.starter(exercise.id), starter)
                given = {name for name in starter if starter[name] is not namespace.get(name)}
                given.discard("__builtins__")
                same = (_shape(starter[name]) == _shape(namespace[name]) for name in given)
                return bool(given) and all(same)
            except Exception:  # The learner has removed or replaced something that it needs.
                return False
    return False


def _shape(value: Any) -> Any:
    """Equal for the same definition, wherever and however it was compiled."""
    if inspect.isfunction(value):
        return _shape(value.__code__), value.__defaults__
    if inspect.isclass(value):
        methods = inspect.getmembers_static(value, inspect.isfunction)
        return {name: _shape(method) for name, method in methods}
    if isinstance(value, CodeType):
        steps = (step for step in dis.get_instructions(value) if step.opcode not in dis.hasjrel)
        return [_shape(step.argval) for step in steps if step.arg is not None]
    return value
