"""What is particular to the browser, where the kernel is JupyterLite's and Python is Pyodide.

There are no threads there, and nothing can interrupt Python from outside. So a clock signals
Python a few times a second, and cells run on an ordinary asyncio loop, in which a wait is Python
code that the signal reaches. Only the browser imports this module.
"""

import asyncio
import gc
import inspect
import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import takewhile
from math import inf
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import Any, NoReturn

import httpx2
import pyodide_js
import pyodide_kernel
from pyodide.code import run_js

from autograder.judging import observe
from autograder.judging.exercise import Exercise
from autograder.judging.runs import Namespace
from autograder.judging.threads import waiting_lines
from autograder.judging.verdict import judge
from autograder.judging.wording import TimeIsUp, learners_line
from autograder.learner import checks
from cleanwindow.live.errors import LiveError
from cleanwindow.live.server import Server
from cleanwindow.testing import threadless
from cleanwindow.testing.offline import real_requests_blocked

_NO_THREADS = "The browser has no threads. Use asyncio, or run this in the installed course."
_NO_COMMANDS = "The browser cannot run commands. They need the installed course."
_NO_LIVE_MODE = "Live mode needs the installed course. Do not type a key into this site."
_NO_PACKAGES = (
    "Nothing can be installed in the browser. You can import Python's standard library, and "
    "anthropic, cleanwindow, ipywidgets, jinja2, numpy, pydantic, yaml. "
    "Other packages need the installed course."
)
_TOO_MUCH_OUTPUT = "\n[The rest of this cell's output is not shown. To stop the cell, press ■.]\n"

_TICK = 0.25
_MOST_WRITES = 4000
_MOST_CHARACTERS = 1_000_000

# Python reads item 0 very often, and takes a number in it for a signal.
_clock = run_js(f"""(() => {{
  let reads = 0, due = 0;
  return {{
    get 0() {{
      if (++reads % 32 || Date.now() < due) return 0;
      due = Date.now() + {_TICK * 1000};
      return {signal.SIGINT.value};
    }},
    set 0(_) {{}},
  }};
}})()""")
_doze = run_js("""(() => {
  const { buffer } = new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true });
  return (seconds) => Atomics.wait(new Int32Array(buffer), 0, 0, seconds * 1000);
})()""")
_is_revoked = run_js("""(url) => {
  const request = new XMLHttpRequest();
  request.open("GET", url, false);
  try { request.send(); } catch { return true; }
  return false;
}""")


class _Cell:
    """The cell that is running. The page revokes `stop_url` when the learner presses stop."""

    def __init__(self, stop_url: str | None = None) -> None:
        self.stop_url = stop_url
        self.on_tick: Callable[[FrameType | None], None] = self._interrupt_if_asked
        self.wanted_a_thread = False
        self.writes = self.characters = 0
        self._ticked = time.monotonic()
        self.seconds = 0.0

    def tick(self, _signal: int, frame: FrameType | None) -> None:
        if (elapsed := time.monotonic() - self._ticked) >= _TICK / 2:
            self._ticked += elapsed
            self.seconds += min(elapsed, 2 * _TICK)  # A pause does not count.
            self.on_tick(frame)

    def stop_was_pressed(self) -> bool:
        """True only once, so that the cell can clean up."""
        pressed = bool(self.stop_url and _is_revoked(self.stop_url))
        if pressed:
            self.stop_url = None
        return pressed

    def _interrupt_if_asked(self, _frame: FrameType | None) -> None:
        if self.stop_was_pressed():
            raise KeyboardInterrupt


class _Loop(asyncio.BaseEventLoop):
    """asyncio's own loop, with no sockets to watch."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = SimpleNamespace(select=lambda wait: _sleep(inf if wait is None else wait))

    def _process_events(self, _events: None) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        if executor is None:
            # On its first request, an async client of the SDK asks a thread what platform this is.
            jobs = getattr(func, "args", ())
            if not (jobs and getattr(jobs[0], "__module__", "").startswith("anthropic.")):
                _refuse_thread()
            executor = threadless.InlineExecutor()
        return super().run_in_executor(executor, func, *args)


_cell = _Cell()
_slept = 0.0
_shell = pyodide_kernel.ipython_shell
_kernel_loop = _Loop()


def start(refresh_drive: Callable[[str, str], None]) -> None:
    """Prepare a new kernel. The site's `boot.js` calls this."""
    pyodide_kernel.kernel_instance.run = partial(_run_cell, refresh_drive)
    _shell.Completer.use_jedi = False  # It would add megabytes to the first visit.
    _shell.system = _shell.getoutput = _refuse_command
    for stream in (sys.stdout, sys.stderr):
        _limit_output(stream)
    replacements = [
        (checks, "observe", _observe),
        (threading.Thread, "start", _refuse_thread),
        (threading.Condition, "wait", _wait_in_vain),
        (_shell.compile, "get_code_name", partial(_name_cell, _shell.compile.get_code_name)),
        (time, "sleep", _sleep),
        (time, "process_time", lambda: time.monotonic() - _slept),
        (asyncio.events, "new_event_loop", _Loop),
        (asyncio, "new_event_loop", _Loop),
        (Server, "__init__", _refuse_request),
        (httpx2.HTTPTransport, "handle_request", _refuse_request),
        (httpx2.AsyncHTTPTransport, "handle_async_request", _refuse_request),
    ]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)
    signal.signal(signal.SIGINT, lambda number, frame: _cell.tick(number, frame))
    gc.freeze()


def _observe(exercise: Exercise, namespace: Namespace, seed: int) -> observe.Observation:
    """Takes the place of `observe`, which needs a thread."""
    with threadless.outside_the_loop():
        _cell.wanted_a_thread = False
        observation = _run_against_the_clock(exercise, namespace, seed)
    if _cell.wanted_a_thread and not judge(exercise, seed, observation).passed:
        return observe.Observation(trouble="held", message=_NO_THREADS)  # It may well be right.
    return observation


def _run_against_the_clock(
    exercise: Exercise, namespace: Namespace, seed: int
) -> observe.Observation:
    here, deadline = sys._getframe(), _cell.seconds + observe.TIME_LIMIT
    stuck_at: str | None = None
    interrupted = False

    def stop_when_due(frame: FrameType | None) -> None:
        nonlocal stuck_at, interrupted
        stack = list(traceback.walk_stack(frame))
        inside = list(takewhile(lambda entry: entry[0] is not here, stack))
        interrupted = interrupted or _cell.stop_was_pressed()
        if inside and (interrupted or _cell.seconds > deadline):
            if stuck_at is None:
                frames = traceback.StackSummary.extract(reversed(inside))
                stuck_at = learners_line(frames) or "".join(waiting_lines()[:1])
            raise TimeIsUp

    if observation := observe.undefined_names(exercise, namespace):
        return observation
    with real_requests_blocked():
        usual, _cell.on_tick = _cell.on_tick, stop_when_due
        try:
            observation = observe.run_scenario(exercise, namespace, seed)
        except TimeIsUp:
            observation = observe.Observation()
        finally:
            _cell.on_tick = usual
    if interrupted:
        raise observe.CheckInterrupted(stuck_at or "")
    if stuck_at is None:
        return observation
    message = observe.out_of_time(observe.TIME_LIMIT) + stuck_at
    return observe.Observation(trouble="timeout", message=message)


async def _run_cell(refresh_drive: Callable[[str, str], None], code: str) -> dict[str, Any]:
    """Takes the place of the kernel's `run`, and runs a cell as ipykernel does."""
    global _cell
    request = pyodide_kernel.kernel_instance.get_parent()["metadata"]
    with suppress(SyntaxError):
        await pyodide_js.loadPackagesFromImports(code)
    refresh_drive(request["listingUrl"], request["browsingContextId"])
    _shell._last_traceback = None
    _cell = _Cell(request["stopUrl"])
    pyodide_js.setInterruptBuffer(_clock)
    try:
        with threadless.outside_the_loop():
            task = _kernel_loop.create_task(_execute(code, request.get("cellId")))
            while not task.done():
                try:
                    _kernel_loop.run_until_complete(task)
                except (KeyboardInterrupt, SystemExit, asyncio.CancelledError):
                    task.cancel()
    finally:
        pyodide_js.setInterruptBuffer(None)
        _cell = _Cell()
    reply = {"status": "ok", "payload": _shell.payload_manager.read_payload()}
    _shell.payload_manager.clear_payload()
    if error := _shell._last_traceback:
        carry_on = not task.cancelled() and not task.exception() and task.result()
        error["ename"] = type(sys.last_value).__name__
        reply |= error | {"status": "error", "carryOn": carry_on}
    return reply


async def _execute(code: str, cell_id: str | None) -> bool:
    """Whether the cells that wait should run."""
    settings = {"store_history": True, "cell_id": cell_id}
    try:
        python = _shell.transform_cell(code)
    except Exception:  # run_cell meets the same error, and shows it.
        python = ""
    if not _shell.should_run_async(code, transformed_cell=python):
        return bool(_shell.run_cell(code, **settings).success)
    result = await _shell.run_cell_async(code, transformed_cell=python, **settings)
    _shell.events.trigger("post_execute")
    _shell.events.trigger("post_run_cell", result)
    return bool(result.success)


def _name_cell(name_of: Callable[..., str], *cell: object) -> str:
    """Or a traceback looks through every module for each frame: a minute for a RecursionError."""
    name = name_of(*cell)
    inspect.modulesbyfile.update(dict.fromkeys([name, str(Path(name).absolute())], "__main__"))
    return name


def _sleep(seconds: float) -> None:
    global _slept
    if seconds < 0:
        raise ValueError("sleep length must be non-negative")
    end = time.monotonic() + seconds
    while (now := time.monotonic()) < end:
        _doze(min(end - now, _TICK))
        _slept += time.monotonic() - now
        _cell.tick(signal.SIGINT, sys._getframe())


def _wait_in_vain(_condition: threading.Condition, timeout: float | None = None) -> bool:
    """An event, a queue or a future, which no other thread can set."""
    _sleep(inf if timeout is None else max(timeout, 0))
    return False


def _refuse_thread(*_: object) -> NoReturn:
    if sys._getframe(1).f_globals is not vars(threadless):  # That only asks if there are any.
        _cell.wanted_a_thread = True
    raise RuntimeError(_NO_THREADS)


def _refuse_command(command: str, *_: object, **__: object) -> None:
    """`%pip` comes here too."""
    installs = re.search(r"\b(pip3?|conda|mamba)\b", command)
    print(_NO_PACKAGES if installs else _NO_COMMANDS, file=sys.stderr)


def _refuse_request(*_: object, **__: object) -> NoReturn:
    raise LiveError(_NO_LIVE_MODE)


def _limit_output(stream: Any) -> None:
    """A loop that prints would freeze the page, and with it the saving of the notebook."""
    write = stream.write

    def has_room() -> bool:
        return _cell.writes < _MOST_WRITES and _cell.characters < _MOST_CHARACTERS

    def limited(text: str) -> int:
        if has_room():
            _cell.writes += 1
            _cell.characters += len(text)
            write(text if has_room() else text[:_MOST_CHARACTERS] + _TOO_MUCH_OUTPUT)
        return len(text)

    stream.write = limited
