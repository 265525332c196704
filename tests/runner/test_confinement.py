"""Each guard is tried against a file, variable, process or listener that the test made."""

import os
import select
import shutil
import site
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from support.notebooks import FLAGSHIP, LAST, Notebook, survivors
from support.runner import graded, right_but_first

from autograder.course import SOLUTIONS
from autograder.notebooks.submission import read_submission
from autograder.runner import Runner, confinement, grading
from cleanwindow.errors import UserError

confinable = pytest.mark.skipif(bool(confinement.obstacle()), reason=str(confinement.obstacle()))


def system_call(name, *arguments):
    """A cell that makes it. Whether `os` offers it depends on how Python was built."""
    import pyseccomp

    number = pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)
    return (
        f"import ctypes\nif ctypes.CDLL(None, use_errno=True).syscall{(number, *arguments)} < 0:\n"
        "    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))"
    )


@pytest.fixture(scope="module")
def user_site(tmp_path_factory):
    """A folder of installed packages in a home, with the course and a private folder inside."""
    base = tmp_path_factory.mktemp("home")
    packages = base / f"lib/python3.{sys.version_info.minor}/site-packages"
    for name in ("cleanwindow/course/solutions/a", "class/gradebook.db", "library/data"):
        (packages / name).parent.mkdir(parents=True)
        (packages / name).write_text("made up")
    (packages / "shortcut").symlink_to(packages / "class")
    (base / "notes").write_text("made up")
    return packages


@pytest.fixture(scope="module")
def runner(user_site):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MADE_UP_SECRET", "1")
        patch.setattr(site, "ENABLE_USER_SITE", True)
        patch.setattr(site, "USER_BASE", str(user_site.parents[2]))
        with Runner(hidden=[user_site.parents[2], user_site / "class"]) as runner:
            yield runner


@pytest.fixture
def notes_on(runner, tmp_path):
    def run(*cells):
        imports = "import asyncio, fcntl, mmap, os, resource, shutil, socket, subprocess, sys"
        notebook = Notebook().add_below("setup", imports, *cells)
        outcome = runner.grade(read_submission(notebook.save(tmp_path)), [LAST])
        assert outcome.verdicts[0].passed
        return outcome.notes

    return run


@pytest.fixture
def assert_refused(notes_on):
    def check(*attempts):
        notes = notes_on(*attempts)
        assert len(notes) == len(attempts), notes
        assert all("PermissionError" in note or "not implemented" in note for note in notes), notes

    return check


@confinable
def test_ordinary_code_works(notes_on, user_site):
    assert not notes_on(
        "import tempfile, pathlib\nfolder = pathlib.Path(tempfile.mkdtemp())",
        "(folder / 'a').touch(); shutil.copy(folder / 'a', folder / 'b'); os.rename(folder, 'c')",
        "os.makedirs('c/d/e'); shutil.rmtree('c')",
        "async def both(): return await asyncio.gather(asyncio.sleep(0), asyncio.to_thread(int))",
        "asyncio.run(both())",
        "import anthropic, decimal, mimetypes, sqlite3, ssl, uuid, yaml, zoneinfo",
        "anthropic.Anthropic(api_key='made up'); mimetypes.guess_type('a.md'); uuid.uuid4()",
        "sqlite3.connect('db').execute('create table t (x)')",
        f"open('{user_site}/library/data').read()",
    )


@confinable
@pytest.mark.parametrize("inside", [False, True])
def test_an_answer_that_needs_what_is_refused_is_held(runner, tmp_path, inside):
    pool = "from multiprocessing.pool import ThreadPool\npool = ThreadPool(2)"
    source = right_but_first(pool) if inside else f"{pool}\n{right_but_first('pool.map(int, [])')}"
    (verdict,) = graded(runner, Notebook().write(FLAGSHIP, source), tmp_path).verdicts
    assert verdict.held and "confinement refused" in verdict.message


@confinable
@pytest.mark.parametrize(
    "body",
    [
        "import pwd; pwd.getpwuid(54321)",
        "import socket; raise OSError('No.') from socket.gaierror(socket.EAI_AGAIN, 'Try again')",
    ],
)
def test_a_refusal_in_other_words_is_held_too(runner, tmp_path, body):
    (verdict,) = graded(
        runner, Notebook().write(FLAGSHIP, right_but_first(body)), tmp_path
    ).verdicts
    assert verdict.held and "confinement refused" in verdict.message


@confinable
def test_private_files_cannot_be_read(assert_refused, user_site):
    assert_refused(
        f"open('{user_site}/../../../notes')",
        f"open('{user_site}/class/gradebook.db')",
        f"os.listdir('{user_site}/class')",
        f"open('{user_site}/shortcut/gradebook.db')",
        f"os.symlink('{user_site}/class', 'link'); open('link/gradebook.db')",
        f"open('{user_site}/cleanwindow/course/solutions/a')",
        f"open('{next(SOLUTIONS.glob('*/*.ipynb'))}')",
        f"open('{__file__}')",
        "os.listdir('..')",
    )


@confinable
def test_files_outside_cannot_be_changed(assert_refused, notes_on, user_site):
    target = user_site / "library/data"
    before = target.stat()
    assert_refused(
        f"open('{target}', 'a')",
        f"open('{target}.new', 'w')",
        f"os.open('{target}', os.O_RDONLY | os.O_TRUNC)",
        f"os.truncate('{target}', 0)",
        f"os.utime('{target}', (0, 0))",
        f"os.chown('{target}', 1, 1)",
        f"os.setxattr('{target}', 'user.a', b'b')",
        f"os.remove('{target}')",
    )
    notes_on(f"os.chmod('{target}', 0o777)", f"os.link('{target}', 'mine'); open('mine', 'w')")
    assert target.stat() == before


@confinable
def test_nothing_reaches_a_listener(assert_refused):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        unix.bind(f"{folder}/s")
        assert_refused(
            f"socket.create_connection({tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{folder}/s')",
            f"socket.socketpair()[0].connect('{folder}/s')",
        )
        assert select.select([tcp, udp, unix], [], [], 0)[0] == []


@confinable
def test_other_processes_are_out_of_reach(assert_refused):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"MADE_UP": "1"}) as other:
        assert_refused(
            f"os.kill({other.pid}, 15)",
            f"fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {other.pid})",
            system_call("pidfd_open", other.pid, 0),
            f"os.setpriority(os.PRIO_PROCESS, {other.pid}, 5)",
            f"resource.prlimit({other.pid}, resource.RLIMIT_NOFILE, (9, 9))",
            f"open('/proc/{other.pid}/environ')",
        )
        assert other.poll() is None


@confinable
def test_limits_cannot_be_sidestepped(assert_refused):
    assert_refused(
        "os.fork() or os._exit(0)",
        "subprocess.run([sys.executable, '-V'])",
        "os.execv(sys.executable, ['python', '-V'])",
        "resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))",
        system_call("memfd_create", b"memory", 0),
        "mmap.mmap(-1, 4096)",
        "os.mkdir('locked', 0o300)",
    )


@confinable
def test_the_child_inherits_no_variable_and_no_open_file(notes_on):
    assert not notes_on(
        "assert 'MADE_UP_SECRET' not in os.environ",
        "import stat",
        "modes = {fd: os.fstat(fd).st_mode for fd in range(512) if os.path.exists(fd)}",
        "rest = [fd for fd, mode in modes.items() if not stat.S_ISFIFO(mode) | stat.S_ISCHR(mode)]",
        "_epoll, *pair = rest  # Those of the event loop that cells run in.",
        "assert [socket.socket(fileno=os.dup(fd)).type for fd in pair] == [socket.SOCK_STREAM] * 2",
        "from autograder.notebooks.assignments import assignments",
        "assert assignments.cache_info().currsize == 0",
    )


@confinable
def test_a_deep_folder_is_removed(notes_on):
    nest = "for _ in range(1500): os.mkdir('d'); os.chdir('d')"
    where, *_ = notes_on("raise Exception(os.getcwd())", nest)
    assert list(Path(where.split()[4]).parent.glob("*/d")) == []


@confinable
def test_no_code_runs_if_confining_fails(tmp_path, monkeypatch):
    packages = tmp_path / f"lib/python3.{sys.version_info.minor}/site-packages"
    for name in ("hidden", "vanishing"):
        (packages / name).mkdir(parents=True)
    monkeypatch.setattr(site, "ENABLE_USER_SITE", True)
    monkeypatch.setattr(site, "USER_BASE", str(tmp_path))
    notebook = Notebook().add_below("setup", f"open('{tmp_path}/ran', 'w')")
    submission = read_submission(notebook.save(tmp_path))
    with Runner(hidden=[packages / "hidden"]) as runner:
        runner.grade(submission, [LAST])
        shutil.rmtree(packages / "vanishing")  # Its rule can no longer be made.
        with pytest.raises(UserError, match="failed: FileNotFoundError"):
            runner.grade(submission, [LAST])
    assert not (tmp_path / "ran").exists()


def test_required_confinement_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(grading, "obstacle", lambda: "this system is not Linux")
    with pytest.raises(UserError, match=r"not Linux\. It needs Linux 5\.13"):
        Runner("required")
    assert not Runner("if-available").confined


@pytest.mark.parametrize("forks", [grading.CAN_FORK, pytest.param(False, marks=pytest.mark.slow)])
def test_children_die_with_the_grader(tmp_path, forks):
    begun = tmp_path / "begun"
    path = Notebook().add_below("setup", f"open({str(begun)!r}, 'w'); import time; time.sleep(60)")
    script = f"""
from autograder.runner import Runner, grading
from autograder.notebooks.submission import read_submission
grading.CAN_FORK = {forks}
with Runner("off") as runner: runner.grade(read_submission({str(path.save(tmp_path))!r}))
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with psutil.Popen([sys.executable, "-c", script], env=environment) as grader:
        while not begun.exists() and grader.poll() is None:
            time.sleep(0.05)
        family = [each.pid for each in grader.children(recursive=True)]
        grader.kill()
    assert family and survivors(family) == []
