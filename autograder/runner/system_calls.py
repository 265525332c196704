"""The system calls that a confined process may make. Any other fails, for root too."""

import errno
import os
import socket
import stat
from functools import partial

# Landlock decides on the paths that these take.
_FILES = """
    access chdir close close_range dup dup2 dup3 faccessat faccessat2 fchdir fdatasync flock fstat
    fsync ftruncate getcwd getdents getdents64 link linkat lseek lstat newfstatat pipe pipe2
    pread64 pwrite64 read readlink readlinkat readv rename renameat renameat2 rmdir stat statx
    symlink symlinkat unlink unlinkat write writev
"""
_WAITING = """
    clock_nanosleep epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2 futex
    getsockname getsockopt nanosleep pause poll ppoll pselect6 recvfrom restart_syscall sched_yield
    select sendto shutdown wait4
"""
_ITSELF = """
    alarm brk clock_getres clock_gettime exit exit_group getegid geteuid getgid getitimer getpid
    getppid getrandom getrlimit getrusage gettid gettimeofday getuid mprotect mremap munmap
    rseq rt_sigaction rt_sigprocmask rt_sigreturn sched_getaffinity set_robust_list setitimer
    sigaltstack sysinfo time times uname
"""
# The rest are said not to exist, which makes the C library fall back on older calls.
_REFUSED = "bind connect execve execveat fork vfork socket truncate utimensat"
# Landlock does not cover modes. Pretending keeps shutil.copy working.
_IGNORED = "chmod fchmod fchmodat"
# Other commands of these two can have signals sent to any process.
_FCNTL = "F_DUPFD F_DUPFD_CLOEXEC F_GETFD F_SETFD F_GETFL F_SETFL F_SETLK F_SETLKW"
_IOCTL = "FIOCLEX FIONCLEX FIONBIO FIONREAD TCGETS"

_CLONE_THREAD = 0x10000
_MAP_SHARED = 0x1
_MADV_POISONING = 100


class Filter:
    """It is built once, and each child adds only what depends on its process id."""

    def __init__(self) -> None:
        import fcntl
        import termios

        from pyseccomp import ALLOW, EQ, ERRNO, LT, MASKED_EQ, Arg, SyscallFilter

        self._calls = calls = SyscallFilter(ERRNO(errno.ENOSYS))
        allow, refuse = partial(calls.add_rule, ALLOW), partial(calls.add_rule, ERRNO(errno.EPERM))
        for name in f"{_FILES} {_WAITING} {_ITSELF}".split():
            allow(name)
        for name in _REFUSED.split():
            refuse(name)
        for name in _IGNORED.split():
            calls.add_rule(ERRNO(0), name)

        allow("clone", Arg(0, MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
        refuse("clone", Arg(0, MASKED_EQ, _CLONE_THREAD, 0))
        allow("prlimit64", Arg(0, EQ, 0), Arg(2, EQ, 0))
        allow("madvise", Arg(2, LT, _MADV_POISONING))
        # Writes through a shared mapping would escape the count of bytes written.
        allow("mmap", Arg(3, MASKED_EQ, _MAP_SHARED, 0))
        # asyncio needs a pair. One for datagrams could be aimed at another address.
        allow("socketpair", Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, 0xF, socket.SOCK_STREAM))
        for name, flags in (("open", 1), ("openat", 2)):
            # Before Linux 6.2, Landlock lets O_TRUNC empty a file that is only readable.
            allow(name, Arg(flags, MASKED_EQ, os.O_TRUNC, 0))
            for access in (os.O_WRONLY, os.O_RDWR):
                allow(name, Arg(flags, MASKED_EQ, os.O_ACCMODE, access))
        for name, mode in (("mkdir", 1), ("mkdirat", 2)):
            allow(name, Arg(mode, MASKED_EQ, stat.S_IRWXU, stat.S_IRWXU))  # It must be removable.
        for command in _FCNTL.split():
            allow("fcntl", Arg(1, EQ, getattr(fcntl, command)))
        for command in _IOCTL.split():
            allow("ioctl", Arg(1, EQ, getattr(termios, command)))

    def apply(self) -> None:
        from pyseccomp import ALLOW, EQ, ERRNO, NE, Arg

        for name in ("kill", "tgkill"):
            self._calls.add_rule(ALLOW, name, Arg(0, EQ, os.getpid()))
            self._calls.add_rule(ERRNO(errno.EPERM), name, Arg(0, NE, os.getpid()))
        self._calls.load()
