"""What a child may use, and the measurements that hold it to that."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MB = 1_000_000


@dataclass(frozen=True)
class Limits:
    """Seconds are those that the code works or waits, not those that the machine takes away."""

    statement_seconds: float = 10
    scenario_seconds: float = 20
    cells_seconds: float = 120
    """For all of a file's top-level statements."""
    stalled_seconds: float = 120
    """How long the machine may hold up one statement or scenario before the grader gives up."""
    memory: int = 1_000 * MB
    written: int = 250 * MB
    files: int = 5_000
    threads: int = 250
    processes: int = 16


def excess(limits: Limits, family: Sequence[psutil.Process], folder: Path) -> str | None:
    """What a child and its descendants have too much of, if anything."""
    memory = threads = written = 0
    for process in family:
        with suppress(psutil.Error):
            memory += process.memory_info().rss
            threads += process.num_threads()
            if psutil.LINUX and hasattr(process, "io_counters"):
                written += process.io_counters().write_chars  # Also to files since deleted.
    files, stored = _contents(folder, limits.files)
    measured = [
        (memory, limits.memory, f"used over {limits.memory // MB:,} MB of memory"),
        (max(written, stored), limits.written, f"wrote over {limits.written // MB:,} MB"),
        (files, limits.files, f"made over {limits.files:,} files"),
        (threads, limits.threads, f"ran over {limits.threads} threads"),
        (len(family), limits.processes, f"ran over {limits.processes} processes"),
    ]
    return next((words for used, limit, words in measured if used > limit), None)


def _contents(folder: Path, most: int) -> tuple[int, int]:
    """The number of entries under a folder, counted no further than just past `most`, and bytes."""
    count = size = 0
    pending = [str(folder)]
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if (count := count + 1) > most:
                        return count, size
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    else:
                        with suppress(FileNotFoundError):
                            size += entry.stat(follow_symlinks=False).st_size
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue  # Removed or replaced meanwhile. Windows says that as "permission denied".
        except OSError:
            return most + 1, size  # Nested too deep to look into.
    return count, size
