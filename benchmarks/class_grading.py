"""Times the commands for a class. Name one part to run only that.

    python benchmarks/class_grading.py
    python benchmarks/class_grading.py ratio --count 6      # a quick look

| Part | Times |
|---|---|
| ratio | `autograder grade`, on all cores and on one, beside stock `nbgrader autograde` |
| scaling | `collect`, `grade` and `export --fill`, on a small class and on a large one |

Each notebook is a different mix of right and wrong answers from the answer bank. Every time is
that of a whole command, start-up included. Ours writes feedback and grades.csv; stock does not.
For the ratio ours runs three times, each in a fresh course folder, and the median counts.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil
from nbgrader.api import Grade
from sqlalchemy import update

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.bank import answers_to
from support.class_notebooks import ASSIGNMENT, EXERCISES, WRITTEN, StudentNotebook

from autograder.classroom.course import Course

ENVIRONMENT = {name: value for name, value in os.environ.items() if "ANTHROPIC" not in name}
SHARE_RIGHT = 0.6
OUR_RUNS = 3
COLLECT = f"autograder collect {ASSIGNMENT} ../download.zip"


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_megabytes: float


def mixes(count: int) -> Iterator[dict[str, str]]:
    """No mix comes twice until the bank has run out of them."""
    chance = random.Random(0)
    banks = [(answers_to(each, "right"), answers_to(each, "wrong")) for each in EXERCISES]
    seen = set()
    for _ in range(count):
        for _ in range(1000):
            mix = tuple(
                chance.choice(right if chance.random() < SHARE_RIGHT else wrong)
                for right, wrong in banks
            )
            if mix not in seen:
                break
        seen.add(mix)
        yield {answer.exercise: answer.source for answer in mix}


def run(folder: Path, command: str, count: int, one_core: bool = False) -> Run:
    """The memory is the most that the process tree held at any sample."""
    log, peak, start = folder / "run.log", 0, time.perf_counter()
    with log.open("w") as output:
        words = [sys.executable, "-m", *command.split()]
        process = psutil.Popen(words, cwd=folder, env=ENVIRONMENT, stdout=output, stderr=output)
        if one_core:
            process.cpu_affinity(process.cpu_affinity()[:1])
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(map(memory_of, [process, *process.children(recursive=True)])))
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.5):
                    sys.exit(f"{command} failed:\n{log.read_text()[-3000:]}")
    done = Run(time.perf_counter() - start, peak / 1e6)
    name = " ".join(command.split()[:2]) + (", one core" if one_core else "")
    print(f"{name:<28} {count:>5} notebooks {done.seconds:>7.1f} s {done.peak_megabytes:>5.0f} MB")
    return done


def memory_of(process: psutil.Process) -> int:
    """The proportional set size, which counts a page that forks share only once."""
    try:
        return int(process.memory_full_info().pss)
    except psutil.AccessDenied:
        return int(process.memory_info().rss)
    except psutil.NoSuchProcess:
        return 0


@contextmanager
def new_class(count: int) -> Iterator[Course]:
    """A course folder, with a Canvas gradebook and a download beside it."""
    with tempfile.TemporaryDirectory() as scratch:
        course = Course(Path(scratch, "course"))
        sheet = [f"Student,ID,SIS User ID,{ASSIGNMENT} (1)", "Points Possible,,,100"]
        with zipfile.ZipFile(Path(scratch, "download.zip"), "w") as download:
            for number, mix in enumerate(mixes(count), 1000):
                notebook = StudentNotebook().write(WRITTEN, f"Answer number {number}.")
                for exercise, source in mix.items():
                    notebook.write(exercise, source)
                sheet.append(f'"Example, N{number}",{number},s{number},')
                name = f"examplen{number}_{number}_{number}_work.ipynb"
                download.writestr(name, json.dumps(notebook.json))
        Path(scratch, "sheet.csv").write_text("\n".join(sheet))
        init = [sys.executable, "-m", "autograder", "init", "course", "--roster", "sheet.csv"]
        subprocess.run(init, cwd=scratch, check=True, capture_output=True, env=ENVIRONMENT)
        yield course


def passes_in(course: Course) -> dict[tuple[str, str], bool]:
    """By student and check cell."""
    with course.gradebook() as gradebook:
        return {
            (submission.student_id, grade.name): grade.auto_score == grade.max_score
            for submission in gradebook.assignment_submissions(ASSIGNMENT)
            for grade in submission.notebooks[0].grades
            if grade.name != WRITTEN
        }


def ratio(count: int) -> bool:
    """Whether the two graders agree."""

    def measure(command: str, one_core: bool = False) -> float:
        copy = Course(shutil.copytree(course.root, course.root.with_name(f"copy{len(passes)}")))
        if command.startswith("nbgrader"):
            copy.config_file.write_text("c = get_config()\n")
            copy.guard_file.unlink()
        seconds = run(copy.root, f"{command} {ASSIGNMENT}", count, one_core).seconds
        passes.append(passes_in(copy))
        return seconds

    passes: list[dict[tuple[str, str], bool]] = []
    with new_class(count) as course:
        run(course.root, COLLECT, count)
        ours, pinned = (
            median(measure("autograder grade", one_core) for _ in range(OUR_RUNS))
            for one_core in (False, True)
        )
        stock = measure("nbgrader autograde")  # It grades one notebook at a time.

    *our_passes, stock_passes = passes
    differing = {key for each in our_passes for key, _ in each.items() ^ stock_passes.items()}
    total, passed = len(stock_passes), sum(stock_passes.values())
    distinct = len({tuple(mix.values()) for mix in mixes(count)})
    print(f"\n{len(EXERCISES)} exercises, {distinct} distinct mixes")
    print(f"On {os.cpu_count()} cores: {ours:.1f} s, {stock / ours:.1f} times as fast as stock")
    print(f"On one core: {pinned:.1f} s, {stock / pinned:.1f} times as fast as stock")
    print(f"Same pass or fail: {total - len(differing)} of {total} exercises ({passed} passes)")
    for student, check in sorted(differing):
        print(f"  differs: {student}, {check}")
    return not differing


def scaling(small: int, large: int) -> None:
    def times(count: int) -> dict[str, float]:
        with new_class(count) as course:
            collect = run(course.root, COLLECT, count)
            grade = run(course.root, "autograder grade", count)
            with course.gradebook() as gradebook:  # Every page changes, and every row is filled.
                gradebook.db.execute(
                    update(Grade).filter_by(auto_score=None).values(manual_score=3)
                )
                gradebook.db.commit()
            export = run(course.root, "autograder export --fill ../sheet.csv --scale", count)
        return {"collect": collect.seconds, "grade": grade.seconds, "export": export.seconds}

    few, many = times(small), times(large)
    print(f"\n{large / small:g} times the notebooks:")
    for command in few:
        print(f"  {command} takes {many[command] / few[command]:.1f} times as long")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", nargs="?", choices=["ratio", "scaling"], help="default: both")
    parser.add_argument("--count", type=int, default=100, help="notebooks for the ratio")
    parser.add_argument("--small", type=int, default=30, help="students in the small class")
    parser.add_argument("--large", type=int, default=600, help="students in the large class")
    options = parser.parse_args()
    agreed = options.part == "scaling" or ratio(options.count)
    if options.part != "ratio":
        scaling(options.small, options.large)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
