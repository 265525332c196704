"""Times `autograder grade` beside stock `nbgrader autograde`, on the same notebooks.

    python benchmarks/class_grading.py                  # 100 notebooks, then 1,000 for scaling
    python benchmarks/class_grading.py 6 --large 0      # a quick look

Each notebook is a different mix of right and wrong answers from the answer bank. Every time is
that of a whole command, start-up included. Ours writes feedback and grades.csv; stock does not.
Ours runs three times, each in a fresh course folder, and the median counts.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.bank import answers_to
from support.class_notebooks import ASSIGNMENT, EXERCISES, WRITTEN, StudentNotebook

from autograder.classroom.course import Course

ENVIRONMENT = {name: value for name, value in os.environ.items() if "ANTHROPIC" not in name}
SHARE_RIGHT = 0.6
OUR_RUNS = 3


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_megabytes: float
    passes: dict[tuple[str, str], bool]
    """By student and check cell."""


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


def measure(count: int, command: str, stock: bool = False) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        course = Course(Path(scratch, "course"))
        init = [sys.executable, "-m", "autograder", "init", course.root]
        subprocess.run(init, check=True, capture_output=True, env=ENVIRONMENT)
        if stock:
            course.config_file.write_text("c = get_config()\n")
            course.guard_file.unlink()
        with course.gradebook() as gradebook:
            for number, mix in enumerate(mixes(count)):
                gradebook.add_student(student := f"student{number:04}")
                notebook = StudentNotebook().write(WRITTEN, f"Answer number {number}.")
                for exercise, source in mix.items():
                    notebook.write(exercise, source)
                notebook.submit(course, student)

        seconds, peak = timed([sys.executable, "-m", *command.split(), ASSIGNMENT], course.root)
        with course.gradebook() as gradebook:
            passes = {
                (submission.student_id, grade.name): grade.auto_score == grade.max_score
                for submission in gradebook.assignment_submissions(ASSIGNMENT)
                for grade in submission.notebooks[0].grades
                if grade.name != WRITTEN
            }
    print(f"{command:<32} {count:>5} notebooks {seconds:>7.1f} s {peak:>5.0f} MB", flush=True)
    return Run(seconds, peak, passes)


def timed(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and the most megabytes that the process tree held at any sample."""
    log, peak, start = folder / "run.log", 0, time.perf_counter()
    with log.open("w") as output:
        process = psutil.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(map(memory_of, [process, *process.children(recursive=True)])))
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.5):
                    sys.exit(f"{command} failed:\n{log.read_text()[-3000:]}")
    return time.perf_counter() - start, peak / 1e6


def memory_of(process: psutil.Process) -> int:
    """The proportional set size, which counts a page that forks share only once."""
    try:
        return int(process.memory_full_info().pss)
    except psutil.AccessDenied:
        return int(process.memory_info().rss)
    except psutil.NoSuchProcess:
        return 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("count", nargs="?", type=int, default=100, help="notebooks to compare on")
    parser.add_argument("--large", type=int, default=1000, help="notebooks for scaling, or 0")
    options = parser.parse_args()
    count, large = options.count, options.large

    distinct = len({tuple(mix.values()) for mix in mixes(count)})
    print(f"{os.cpu_count()} cores, {len(EXERCISES)} exercises, {distinct} distinct mixes")
    runs = [measure(count, "autograder grade") for _ in range(OUR_RUNS)]
    ours = sorted(runs, key=lambda run: run.seconds)[OUR_RUNS // 2]
    stock = measure(count, "nbgrader autograde", stock=True)
    bookkeeping = measure(count, "nbgrader autograde --no-execute", stock=True)
    big = measure(large, "autograder grade") if large else None

    differing = sorted(
        {key for run in runs for key, _ in run.passes.items() ^ stock.passes.items()}
    )
    total, passed = len(ours.passes), sum(ours.passes.values())
    print(f"\nMedian of our {OUR_RUNS} runs: {ours.seconds:.1f} s")
    print(f"Speed: {stock.seconds / ours.seconds:.1f} times that of stock nbgrader")
    print(f"Same pass or fail: {total - len(differing)} of {total} exercises ({passed} passes)")
    for student, check in differing:
        print(f"  differs: {student}, {check}")
    print(f"Time: {ours.seconds / bookkeeping.seconds:.1f} times nbgrader's bookkeeping alone")
    if big:
        growth = big.seconds / ours.seconds
        print(f"Scaling: {large / count:g} times the notebooks took {growth:.1f} times as long")
        print(f"Peak memory at {large} notebooks: {big.peak_megabytes:.0f} MB")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
