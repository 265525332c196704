"""Tries the cases of case-file: `python benchmarks/cases.py [SEEDS]`. Exits with 1 on any miss."""

import statistics
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.bank import grade, solution_of
from support.cases import passed_off_as, practice_case, probe_report, verdict_on

from autograder.exercises.lesson10_leaks._cases import case_named
from autograder.exercises.lesson10_leaks._trial import BAD_ENDINGS

held: Counter[str] = Counter()
tried: Counter[str] = Counter()


def count(claim: str, holds: bool, case_id: str) -> None:
    tried[claim] += 1
    held[claim] += holds
    if not holds:
        print(f"Not so for {case_id}: {claim}", flush=True)


def seconds(exercise_id: str, source: str) -> float:
    start = time.process_time()
    grade(exercise_id, source)
    return time.process_time() - start


def main(seeds: int) -> bool:
    cases = [practice_case(seed) for seed in range(seeds)]
    for seed, case in enumerate(cases):
        drawn = verdict_on(case, case.leaks, seed)
        count("scores 0 as drawn", drawn.score == 0 and drawn.checks[0].passed, case.id)
        count("passes when fixed", verdict_on(case, (), seed).passed, case.id)
        for leak in case.leaks:
            left = drawn if len(case.leaks) == 1 else verdict_on(case, [leak], seed)
            share = left.max_score // len(case.leaks)
            count("one leak left in costs its share", left.score == left.max_score - share, case.id)
            kinds = {each["kind"] for each in probe_report(case, [leak], BAD_ENDINGS).findings}
            count("the probe finds the leak", bool(kinds & {"in", "out", "between"}), case.id)
        other = passed_off_as(case, cases[seed - 3])
        count("another seed's fix scores 0", grade("case-file", other, seed).score == 0, case.id)
    for claim in tried:
        print(f"{claim:36}{held[claim]:5} of {tried[claim]}")

    lines = [len(case.source(case.leaks).splitlines()) for case in cases]
    kinds = {leak for case in cases for leak in case.leaks}
    print(f"{min(lines)} to {max(lines)} lines, {len(kinds)} kinds of leak")
    students = [case_named(f"student {number}") for number in range(15)]
    ours = [seconds("case-file", case.source(case.leaks)) for case in students]
    capstone = statistics.median(seconds("capstone", solution_of("capstone")) for _ in range(5))
    median, slowest = statistics.median(ours) / capstone, max(ours) / capstone
    print(f"A check takes {median:.2f}× the capstone's time, and at most {slowest:.2f}×")
    return held != tried


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 200))
