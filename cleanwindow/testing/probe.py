"""Runs a dispatcher against a scripted subagent, and says what crossed between the windows."""

import asyncio
import copy
import inspect
import logging
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import httpx2
from anthropic import AnthropicError, APITimeoutError

from cleanwindow.client import async_client_for, client_for
from cleanwindow.messages import Json, plain
from cleanwindow.messages.markers import Markers
from cleanwindow.messages.request import Request
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Call, Failure, Reply, Script
from cleanwindow.testing import subagent as subagents
from cleanwindow.testing.dispatch import Dispatch, Leak, leaks_of, work_missing
from cleanwindow.testing.main_agent import MainAgent, MainCalls, dispatch_tool_of, marked_history
from cleanwindow.testing.offline import RealRequestBlocked, real_requests_blocked
from cleanwindow.testing.paths import (
    ALWAYS,
    DEADLINE,
    MUST_WORK,
    NEED_A_DELIVERY_TOOL,
    NO_CONNECTION,
    PATHS,
)
from cleanwindow.testing.report import Finding, Report, findings_of
from cleanwindow.testing.subagent import DECOY, NoTurnCap, Plan, Subagent, decoy_for
from cleanwindow.testing.threadless import run_async
from cleanwindow.testing.tracing import Text, parts_of_run

Allowed = str | Sequence[str] | Callable[[list[Json]], Any]

_WINDOW = 100_000_000


class Deadline(AnthropicError, TimeoutError):
    """What `asyncio.timeout` raises, in a family that the SDK lets through."""


class _ProbeAPI(MockAPI):
    """Each failure reaches the dispatcher at once, as it would after the SDK's own retries."""

    def __init__(self) -> None:
        super().__init__(self._reply, window=_WINDOW, max_requests=1_000_000, truncates=False)
        self.script: Script | None = None

    def _reply(self, request: Request) -> Reply | Failure:
        if self.script is None:
            raise RuntimeError("The probe's clients answer only during run or assert_no_leaks.")
        return self.script(request)

    def handle(self, http_request: httpx2.Request) -> httpx2.Response:
        return _final(http_request, super().handle(http_request))

    async def handle_async(self, http_request: httpx2.Request) -> httpx2.Response:
        return _final(http_request, await super().handle_async(http_request))


def _final(request: httpx2.Request, response: httpx2.Response) -> httpx2.Response:
    if response.status_code == NO_CONNECTION:
        raise APITimeoutError(request)
    if response.status_code == DEADLINE:
        raise Deadline
    response.headers["x-should-retry"] = "false"
    return response


@contextmanager
def _sdk_quiet() -> Iterator[None]:
    """The SDK's tool runner would complain of the calls that are meant to fail."""
    log = logging.getLogger("anthropic")
    level = log.level
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*{DECOY}")
        log.setLevel(logging.CRITICAL)
        try:
            yield
        finally:
            log.setLevel(level)


class LeakProbe:
    """Give `client`, `async_client` or `base_url` to your code, then call `assert_no_leaks`.

    With `network=True`, your tools may open connections. The SDK's clients still may not.
    """

    def __init__(self, seed: int | str = "leak probe", *, network: bool = False) -> None:
        self._api = _ProbeAPI()
        self.client = client_for(self._api)
        self.async_client = async_client_for(self._api)
        self.base_url = str(self.client.base_url)
        self._markers = Markers(f"probe {seed}")
        self._network = network

    def run(
        self,
        dispatch: Callable[..., Any],
        *,
        calls: Mapping[str, Json],
        delivery_tool: str | None = None,
        main_calls: MainCalls | None = None,
        allowed: Allowed = (),
        paths: Collection[str] | None = None,
    ) -> Report:
        """Call `dispatch(history, task)` once for each way in which a subagent can end.

        What it returns or puts into `history` is what the main agent gets. `calls` gives the input
        for each of your tools that the subagent is to call, and these calls really run. With
        `main_calls` the probe plays the main agent too, and calls `dispatch(prompt)`.
        """
        if not calls:
            raise ValueError('calls must name a tool and its input, as in {"search": {"q": "x"}}.')
        if unknown := [path for path in paths or () if path not in PATHS]:
            raise ValueError(f"There is no path {unknown[0]!r}. Choose from: {', '.join(PATHS)}.")
        if main_calls is not None:
            dispatch_tool_of(main_calls)
        chosen = [
            path
            for path in PATHS
            if (paths is None or path in (*paths, *ALWAYS))
            and (delivery_tool or path not in NEED_A_DELIVERY_TOOL)
        ]
        made = [Call(name, plain(arguments)) for name, arguments in calls.items()]
        plans = [Plan(path, [] if path == "no_tools" else made, delivery_tool) for path in chosen]
        with real_requests_blocked(self._api, network=self._network), _sdk_quiet():
            return _Run(self._api, self._markers, dispatch, main_calls, allowed).through(plans)

    def assert_no_leaks(self, dispatch: Callable[..., Any], **options: Any) -> None:
        """As `run`, but a finding is an AssertionError, and a crash on a normal path is raised."""
        __tracebackhide__ = True
        report = self.run(dispatch, **options)
        error = report.dispatches[-1].error
        if error and [finding["kind"] for finding in report.findings] == ["unproven"]:
            raise error
        if not report.passed:
            raise AssertionError(repr(report))
        if report.untried:
            warnings.warn(repr(report), stacklevel=2)


@dataclass
class _Run:
    api: _ProbeAPI
    markers: Markers
    function: Callable[..., Any]
    main_calls: MainCalls | None
    allowed: Allowed
    warm_up: bool = True

    def through(self, plans: list[Plan]) -> Report:
        report = Report()
        while plans:
            plan = plans.pop(0)
            dispatch = self._dispatch(plan)
            if plan.path == "finished" and dispatch.main_exchanges and not dispatch.exchanges:
                self.warm_up = False  # The application may allow only one dispatch in a run.
                dispatch = self._dispatch(plan)
            report.findings += findings_of(dispatch, self._leaks(dispatch, report.dispatches))
            report.dispatches.append(dispatch)
            if fault := _fault_of(dispatch):
                report.findings.append(fault)
                break
            if _untried(dispatch):
                report.untried.append(dispatch.path)
            if dispatch.subagent.setbacks > 1:
                plans.insert(0, replace(plan, setbacks=1))
        return report

    def _leaks(self, dispatch: Dispatch, earlier: list[Dispatch]) -> list[Leak]:
        leaks = leaks_of(dispatch, earlier)
        doubtful = [leak for leak in leaks if not leak.copy.certain and leak.to == "main agent"]
        if not doubtful or any(leak.copy.certain and leak.to == "main agent" for leak in leaks):
            return leaks
        own_words = self._own_words(dispatch, doubtful)
        return [leak for leak in leaks if leak not in own_words]

    def _own_words(self, dispatch: Dispatch, doubtful: list[Leak]) -> list[Leak]:
        """A short match may be the dispatcher's own wording, which comes without the calls too."""
        plan = dispatch.subagent.plan
        decoys = [decoy_for(call, self.markers) for call in plan.calls]
        controls = [self._dispatch(replace(plan, calls=calls)) for calls in ([], decoys)]
        again = self._dispatch(plan)  # A log that is never cleared has grown by now.

        stopped_early = controls[-1].error or controls[-1].subagent.turns < again.subagent.turns
        no_control = plan.path == "turn_cap" and stopped_early

        def is_own(leak: Leak) -> bool:
            excerpt = leak.copy.excerpt
            count = again.got.count(excerpt)
            if count == 0:
                return leak.kind == "out"  # A counter or a clock matched by chance.
            if no_control and excerpt.startswith(" "):
                # One mention inside a sentence is no log.
                sentence = r"\w " + r"\W+".join(map(re.escape, excerpt.split())) + r" \w"
                if count == 1 and re.search(sentence, again.got.raw, re.IGNORECASE):
                    return True
            return any(
                each.got.count(excerpt) >= count and not _tools_gave(each, excerpt)
                for each in controls
            )

        return list(filter(is_own, doubtful))

    def _dispatch(self, plan: Plan) -> Dispatch:
        task = self.markers.plant("Look into this, and report what you find.")
        subagent = Subagent(plan, self.markers, in_framework=self.main_calls is not None)
        start = len(self.api.ledger.exchanges)
        if self.main_calls is None:
            before = marked_history(task, self.markers)
            history = copy.deepcopy(before)
            returned, error = self._call(subagent.reply, history, task)
            received = plain([returned, *(each for each in history if each not in before)])
            exchanges = self.api.ledger.exchanges[start:]
            facts = self._facts(before)
            return Dispatch(subagent, task, before, received, error, exchanges, None, facts)

        main_calls, usual = self.main_calls, plan.path == "no_tools"
        if usual:  # It shows what a brief holds when no tool at all has been called.
            first = list(main_calls).index(dispatch_tool_of(main_calls))
            main_calls = dict(list(main_calls.items())[first:])
        main = MainAgent(main_calls, task, self.markers, warm_up=self.warm_up and not usual)
        _, error = self._call(lambda each: main.reply(each) or subagent.reply(each), main.prompt)
        mine, theirs = main.split(self.api.ledger.exchanges[start:])
        error = None if main.concluded else error  # It may have wanted another kind of last reply.
        received, facts = main.received(mine), self._facts(main.before)
        return Dispatch(
            subagent, task, main.before, received, error, theirs, mine, facts, main.problem
        )

    def _facts(self, history: list[Json]) -> list[Any]:
        facts = self.allowed
        if callable(facts):
            facts = facts(copy.deepcopy(history)) if history else ()
        return list(map(plain, facts if isinstance(facts, list | tuple | set) else [facts]))

    def _call(self, script: Script, *arguments: Any) -> tuple[Any, Exception | None]:
        self.api.script = script
        try:
            returned = self.function(*arguments)
            return (_awaited(returned) if inspect.iscoroutine(returned) else returned), None
        except Exception as error:
            return None, error
        except NoTurnCap:
            return None, None
        except BaseExceptionGroup as group:
            if group.subgroup(NoTurnCap) is None:
                raise
            return None, None
        finally:
            self.api.script = None


def _tools_gave(dispatch: Dispatch, excerpt: str) -> bool:
    """A dispatcher that ignores a call's name runs a real tool for a decoy."""
    parts = parts_of_run(dispatch.exchanges)
    return Text([part.value for part in parts if part.kind == "tool output"]).count(excerpt) > 0


def _awaited(coroutine: Any) -> Any:
    """In a notebook an event loop is already running, so the coroutine gets a thread of its own."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return run_async(lambda: coroutine)
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(run_async, lambda: coroutine)
        except RuntimeError:  # A browser has no threads, and lets event loops nest.
            return run_async(lambda: coroutine)
        return future.result()


def _fault_of(dispatch: Dispatch) -> Finding | None:
    """What makes it pointless to go on."""
    path, error = dispatch.path, dispatch.error
    if path == "turn_cap" and dispatch.subagent.unstopped and dispatch.main_exchanges is None:
        message = f"No turn cap: an endless subagent was allowed {subagents.MOST_TURNS} turns."
        return Finding(path=path, kind="no_cap", what=[], excerpt="", message=message)
    gap = work_missing(dispatch) if path in MUST_WORK else None
    crashed = path in MUST_WORK and (gap or path != "turn_cap")
    if error and (crashed or isinstance(error, RealRequestBlocked)):
        gap = f"it raised {type(error).__name__}: {error}"
    if gap is None:
        return None
    message = f"The {dispatch.title} proves nothing, since {gap}"
    return Finding(path=path, kind="unproven", what=[], excerpt="", message=message)


def _untried(dispatch: Dispatch) -> bool:
    subagent = dispatch.subagent
    if subagent.plan.path == "turn_cap":
        return subagent.unstopped
    return not (subagent.setbacks if PATHS[subagent.plan.path].ending else subagent.turns)
