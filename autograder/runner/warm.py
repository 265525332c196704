"""On Linux, the process that every child is forked from, with the slow imports done.

It learns which exercises a job is about, and hands on the job's pipes without reading them.
"""

import ctypes
import json
import os
import resource
import shutil
import signal
import socket
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import anthropic
import psutil
from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock

from autograder.judging.exercise import exercise_named
from autograder.runner.child import serve, warm_up
from autograder.runner.confinement import Confinement, obstacle
from autograder.runner.limits import Limits
from autograder.runner.shell import Shell
from cleanwindow import MODEL, Toolbox, connect
from cleanwindow.messages import Json
from cleanwindow.testing.offline import real_requests_blocked

_PR_SET_PDEATHSIG = 1
_OPEN_FILES = 512
_ADDRESSES_PER_BYTE = 4
"""Threads reserve far more memory than they use. This only backs up the grader's watch."""


def main() -> None:
    settings = json.loads(sys.argv[1])
    limits = Limits(**settings["limits"])
    confinement = None
    if settings["confined"]:
        obstacle()  # Loads the bindings.
        confinement = Confinement([Path(each) for each in settings["hidden"]])
    shell = Shell()
    warm_up()
    _warm_up_rarer_calls()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    grader, warm = socket.socket(fileno=0), os.getpid()
    with suppress(ConnectionError), real_requests_blocked(network=True):
        while (received := socket.recv_fds(grader, 65_536, 2))[0]:
            request, pipes = json.loads(received[0]), received[1]
            for exercise_id in request["exercises"]:
                exercise_named(exercise_id)
            if (pid := os.fork()) == 0:
                grader.detach()
                _become_child(warm, shell, pipes, Path(request["folder"]), limits, confinement)
            for pipe in pipes:
                os.close(pipe)
            grader.send(str(pid).encode())
    for orphan in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            orphan.kill()
    shutil.rmtree(Path.cwd(), ignore_errors=True)
    os._exit(0)


def _warm_up_rarer_calls() -> None:
    """Worth it only here, where all the children share the result."""
    for block in (TextBlock, ThinkingBlock, ToolUseBlock):
        block.model_rebuild()
    client, tools = connect(), Toolbox(Path(__file__).parent)
    request: Json = {"model": MODEL, "max_tokens": 1024, "tools": tools.schemas}
    request["messages"] = [{"role": "user", "content": "Where is `Shell` defined?"}]
    with client.messages.stream(**request) as stream:
        stream.get_final_message()

    @anthropic.beta_tool
    def grep(pattern: str) -> str:
        """Search."""
        return "No matches."

    request["tools"] = [grep]
    client.beta.messages.tool_runner(**request).until_done()


def _become_child(
    warm: int,
    shell: Shell,
    pipes: list[int],
    folder: Path,
    limits: Limits,
    confinement: Confinement | None,
) -> NoReturn:
    try:
        os.setsid()
        if ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL) or os.getppid() != warm:
            raise OSError("The child could not be tied to its parent's life.")
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _lower(resource.RLIMIT_AS, limits.memory * _ADDRESSES_PER_BYTE)
        _lower(resource.RLIMIT_FSIZE, limits.written)
        _lower(resource.RLIMIT_NOFILE, _OPEN_FILES)
        _lower(resource.RLIMIT_CORE, 0)
        if confinement:
            confinement.apply(folder)
        serve(shell, pipes[0], pipes[1], folder)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _lower(kind: int, limit: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    limit = limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling)
    resource.setrlimit(kind, (limit, limit))
