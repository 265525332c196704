"""How long a learner waits: for a check, a lesson, `autograder check`, the map and a large view.

Each time is a median, and is also given as a ratio to `python -c "import anthropic"`.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nbformat
from nbclient import NotebookClient

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.bank import Answer, answers_to, grade

from autograder.course import COURSE, lessons
from autograder.judging.exercise import exercise_ids, exercise_named
from autograder.judging.observe import observe
from autograder.judging.render import verdict_html
from autograder.judging.verdict import fresh_seed, judge
from autograder.learner import answers as kept
from autograder.learner.copying import copy_course
from autograder.learner.course_map import write_page
from autograder.notebooks.assignments import assignments
from cleanwindow import Toolset, connect, run_loop
from cleanwindow.mock.script import Call, Reply
from cleanwindow.tools import tool_schema
from cleanwindow.views.window_view import show_windows

LONG_RUN = 200


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def definitions(notebook: Path) -> dict[str, object]:
    namespace: dict[str, object] = {"__name__": "__main__"}
    for cell in nbformat.read(notebook, as_version=4).cells:
        if cell.id.endswith("setup") or cell.id in exercise_ids():
            exec(cell.source, namespace)
    return namespace


def check(exercise_id: str, namespace: dict[str, object]) -> None:
    exercise = exercise_named(exercise_id)
    seed = fresh_seed()
    verdict = judge(exercise, seed, observe(exercise, namespace, seed))
    assert verdict.passed and verdict_html(verdict)


def check_wrong(answer: Answer) -> None:
    verdict = grade(answer.exercise, answer.source, fresh_seed())
    assert verdict.status == "failed" and verdict_html(verdict)


def run_lesson(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        resources = {"metadata": {"path": folder}}
        NotebookClient(nbformat.read(path, as_version=4), resources=resources).execute()


def keep_every_answer(course: Path) -> None:
    for lesson in lessons():
        for exercise_id in lesson.exercise_ids:
            kept.keep(course, exercise_id, assignments()[lesson.id].solutions[exercise_id])
            shutil.copy(COURSE / lesson.solution, course / lesson.assignment)


def main() -> None:
    unit = seconds(partial(python, "-c", "import anthropic"))

    def report(name: str, work: Callable[[], object], repeats: int = 5) -> None:
        taken = seconds(work, repeats)
        print(f"{name:45} {taken:7.3f} s {taken / unit:6.2f}×", flush=True)

    print(f"{'import anthropic':45} {unit:7.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        copy_course(COURSE, course := Path(folder))
        report("the map, first time, with no progress", partial(write_page, course), 1)
        keep_every_answer(course)
        report("the map, first time, with every answer kept", partial(write_page, course), 1)
        report("and again", partial(write_page, course))
    isolation = assignments()["02-isolation"]
    report(
        "autograder check, 02-isolation",
        partial(python, "-m", "autograder", "check", isolation.notebook),
    )
    answers = definitions(isolation.notebook)
    scenarios = [exercise_named(each).play for each in isolation.exercise_ids]
    report(
        "scenarios of 02-isolation",
        lambda: [scenario(answers, fresh_seed()) for scenario in scenarios],
    )
    uncapped = next(each for each in answers_to("fake-isolation", "wrong") if each.name == "no-cap")
    report("check fake-isolation, a loop with no cap", partial(check_wrong, uncapped))
    for assignment in assignments().values():
        namespace = definitions(assignment.notebook)
        for exercise_id in assignment.exercise_ids:
            report(f"check {exercise_id}", partial(check, exercise_id, namespace))
    for lesson in lessons():
        report(
            f"lesson {lesson.id}, kernel start included",
            partial(run_lesson, COURSE / lesson.notebook),
            1,
        )

    client = connect(script=lambda request: Reply(calls=[Call("read", {})], thinking="More."))
    tools = Toolset().add(tool_schema("read", "Read.", []), lambda: "line\n" * 1000)
    run_loop(client, [{"role": "user", "content": "Read."}], tools, max_turns=LONG_RUN)
    report(f"window view of {LONG_RUN} turns: first drawing", partial(show_windows, client))
    slider = show_windows(client).controls["turn"]
    report("and one step of its slider", lambda: setattr(slider, "value", slider.value - 1))


if __name__ == "__main__":
    main()
