"""An answer that passed in its author's kernel passes in the file, or is held."""

import platform

import pytest
from support.bank import answers_to, grade, solution_of
from support.notebooks import FLAGSHIP, LAST, RIGHT, STARTER, Notebook
from support.runner import answer_that_does, graded, right_but_first, statuses

from autograder.judging.verdict import judge
from autograder.notebooks.submission import read_submission
from autograder.runner import supervisor

CHECK = f"{FLAGSHIP}-check"
OWN_CHECK = f'check("{FLAGSHIP}")'
WRONG = answer_that_does("pass")


def answering(source):
    return Notebook().write(FLAGSHIP, source)


NOTEBOOKS = {
    "starter pasted below": (Notebook().add_below(CHECK, STARTER), "passed"),
    "the same, stripped": (Notebook().add_below(CHECK, STARTER).strip(), "passed"),
    "the same, with no check": (Notebook().add_below(CHECK, STARTER).delete(CHECK), "passed"),
    "starter pasted above the check": (Notebook().add_below(FLAGSHIP, STARTER), "passed"),
    "spoilt above the check": (Notebook().add_below(FLAGSHIP, WRONG), "failed"),
    "no check or set-up": (Notebook().delete(CHECK, "setup"), "passed"),
    "answer below the starter": (answering(STARTER).add_below(CHECK, RIGHT), "passed"),
    "answer above the starter": (answering(STARTER).add_below("setup", RIGHT), "passed"),
    "answer below a syntax error": (answering("def f(").add_below(CHECK, RIGHT), "passed"),
    "corrected below": (answering(WRONG).add_below(CHECK, RIGHT), "passed"),
    "corrected, then spoilt": (
        answering(WRONG).add_below(CHECK, f"{RIGHT}\n{OWN_CHECK}", WRONG),
        "passed",
    ),
    "duplicated": (answering(STARTER).duplicate(FLAGSHIP, RIGHT), "passed"),
    "helper below": (
        answering(right_but_first("helper()")).add_below(CHECK, "def helper(): ..."),
        "passed",
    ),
    "helper below, whose name the next answer takes": (
        answering(right_but_first("helper(1)"))
        .add_below(CHECK, "def helper(one): ...")
        .add_below(LAST, "def helper(): ..."),
        "passed",
    ),
    "object changed by a call below": (
        answering(f"SEEN = []\n{right_but_first('SEEN[0]')}").add_below(
            CHECK, "done = SEEN.append(1)"
        ),
        "passed",
    ),
    "import below": (
        answering(right_but_first("math.pi")).add_below(CHECK, "import math"),
        "passed",
    ),
    "import below that a definition needs": (
        answering(f"PI = math.pi\nTAU = 2 * PI\n{right_but_first('TAU')}").add_below(
            CHECK, "import math"
        ),
        "passed",
    ),
    "definitions in reverse order": (
        answering(f"TAU = 2 * PI\n{right_but_first('TAU')}").add_below(
            CHECK, "PI = math.pi", "import math"
        ),
        "passed",
    ),
    "a call above the function that it calls": (
        answering(f"prepare()\n{right_but_first('READY')}").add_below(
            CHECK, "def prepare():\n    global READY\n    READY = True"
        ),
        "passed",
    ),
    "an old failure is not run over the correction": (
        answering("def run_subagent(late=math.pi): ...").add_below(CHECK, "import math", RIGHT),
        "passed",
    ),
    "object changed below": (
        answering(f"SEEN = []\n{right_but_first('SEEN[0]')}").add_below(CHECK, "SEEN.append(1)"),
        "passed",
    ),
    "a joined emoji in an f-string": (
        answering(right_but_first("""f"{'\N{MAN}\N{ZERO WIDTH JOINER}\N{ROCKET}'}\"""")),
        "passed",
    ),
    "markdown": (Notebook().turn_into("markdown", FLAGSHIP), "passed"),
    "raw and stripped": (Notebook().turn_into("raw", FLAGSHIP).strip(), "passed"),
    "fenced": (
        answering(f"Mine:\n```python\n{RIGHT}\n```").turn_into("markdown", FLAGSHIP),
        "passed",
    ),
    "helper in markdown": (
        answering(right_but_first("helper()"))
        .add_below("setup", "def helper(): ...")
        .turn_into("markdown", None),
        "passed",
    ),
    "a heading": (answering(f"## {RIGHT}").turn_into("markdown", FLAGSHIP), "passed"),
    "import in markdown": (
        answering(right_but_first("math.pi"))
        .add_below("setup", "import math")
        .turn_into("markdown", None),
        "passed",
    ),
    "import in a set-up cell in markdown": (
        answering(right_but_first("pi"))
        .write("setup", "import json\nfrom math import pi")
        .turn_into("markdown", "setup"),
        "passed",
    ),
    "an attempt switched off": (
        answering(WRONG).turn_into("raw", FLAGSHIP).add_below("setup", RIGHT),
        "passed",
    ),
    "check rebound": (answering(f"{STARTER}\ncheck = print").write(CHECK, "10.0"), "failed"),
    "no answer": (Notebook().delete(FLAGSHIP), "missing"),
}


@pytest.mark.parametrize(("notebook", "status"), NOTEBOOKS.values(), ids=NOTEBOOKS)
def test_which_definitions_count(runner, tmp_path, notebook, status):
    for cell in notebook.cells:
        cell["metadata"]["tags"] = ["skip-execution"]
    assert statuses(graded(runner, notebook, tmp_path)) == [status]


def test_of_two_wrong_answers_the_better_counts(runner, tmp_path):
    sources = (each.source for each in answers_to(FLAGSHIP, "wrong"))
    partly_right = next(source for source in sources if grade(FLAGSHIP, source).score)
    (alone,) = graded(runner, answering(partly_right), tmp_path).verdicts
    assert 0 < alone.score < alone.max_score
    for above, below in [(partly_right, WRONG), (WRONG, partly_right)]:
        (verdict,) = graded(runner, answering(above).add_below(CHECK, below), tmp_path).verdicts
        assert verdict.score == alone.score


def test_an_answer_is_run_again_only_if_something_it_may_use_has_changed(runner, tmp_path):
    counting = "CALLS = []\ndef leaks(dispatch): CALLS.append(1)"
    notebook = Notebook().write(LAST, counting).add_below(f"{LAST}-check", "def unrelated(): ...")
    seen = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(supervisor, "judge", lambda *args: seen.append(args) or judge(*args))
        graded(runner, notebook, tmp_path, [LAST])
        assert len(seen) == 1
        graded(runner, notebook.add_below(f"{LAST}-check", "CALLS = []"), tmp_path, [LAST])
        assert len(seen) == 3


def test_cells_run_as_in_jupyter(runner, tmp_path):
    notebook = Notebook().add_below(
        "setup",
        "from __future__ import annotations\ndef later(x: NotDefined): ...",
        "import asyncio\nvalue = await asyncio.to_thread(int, '4')",
        "task = asyncio.create_task(asyncio.sleep(0, value))\nloop = asyncio.get_running_loop()",
        "assert asyncio.run(asyncio.sleep(0, 4)) == 4",
        "assert await task == 4 and asyncio.get_event_loop() is loop",
        "%%time\ntimed = %who_ls",
        "%%writefile mine.py\nVALUE = 4",
        "import mine\nassert (mine.VALUE, __name__) == (value, '__main__') and 'later' in timed",
        "hint('fake-isolation')",
        "def documented():\n    'Why.'\n    yield 4\ndef empty(): 'Only this.'",
        "assert (documented.__doc__, list(documented()), empty()) == ('Why.', [4], None)",
        "import inspect\ndef shown():\n    pass\n"
        "assert inspect.getsource(shown) == 'def shown():\\n    pass\\n'",
    )
    outcome = graded(runner, notebook, tmp_path, [LAST])
    assert (statuses(outcome), outcome.notes) == (["passed"], [])


SHARED = {
    "Semaphore": ("asyncio.Semaphore(1)", "async with SHARED: await asyncio.sleep(0)"),
    "Lock": ("asyncio.Lock()", "async with SHARED: await asyncio.sleep(0)"),
    "Queue": (
        "asyncio.Queue(1)",
        "await SHARED.put(1); await asyncio.sleep(0); await SHARED.get()",
    ),
}


@pytest.mark.parametrize("tried", [False, True], ids=["made", "made and tried"])
@pytest.mark.parametrize(("made", "used"), SHARED.values(), ids=SHARED)
def test_an_answer_meets_one_event_loop(runner, tmp_path, made, used, tried):
    top = (
        f"import asyncio\nSHARED = {made}\nasync def use():\n    {used}\n"
        "async def crowd(): await asyncio.gather(use(), use(), use())\n"
    )
    answer, trial = right_but_first("asyncio.run(crowd())"), "await crowd()"
    notebook = answering(f"{top}{trial if tried else ''}\n{answer}").add_below(CHECK, trial)
    outcome = graded(runner, notebook, tmp_path, [FLAGSHIP, LAST])
    assert (statuses(outcome), outcome.notes) == (["passed", "passed"], [])
    in_the_kernel = grade(FLAGSHIP, f"{top}{'asyncio.run(crowd())' if tried else ''}\n{answer}")
    assert in_the_kernel.passed


def test_numpys_numbers_are_numbers(runner, tmp_path):
    wrapped = (
        "import numpy\ndef window_size(usage, size=window_size): return numpy.int64(size(usage))"
    )
    (path := tmp_path / "answer.py").write_text(f"{solution_of('window-size')}\n{wrapped}")
    assert statuses(runner.grade(read_submission(path))) == ["passed"]


@pytest.mark.parametrize(
    ("above", "body", "cause"),
    [
        ("from not_installed import bar", "bar()", "imports not_installed"),
        ("import not_installed as n\nBAR = n.bar()", "BAR", "imports not_installed"),
        ("from not_installed import *", "bar()", "imports not_installed"),
        ("", "import not_installed", "imports not_installed"),
        (
            "",
            "try: import not_installed\nexcept Exception as error: return repr(error)",
            "imports not_installed",
        ),
        ("from anthropic import new_thing", "new_thing", "version of anthropic"),
        ("", "try: import not_installed\nexcept Exception: return 'Failed.'", "not_installed"),
        (
            "import asyncio\nasync def job(): import not_installed\n"
            "async def jobs(): await asyncio.gather(job(), return_exceptions=True)",
            "return asyncio.run(jobs())",
            "imports not_installed",
        ),
        (
            "",
            "try: import not_installed\nexcept ImportError: raise ValueError('Install it.')",
            "imports not_installed",
        ),
        ("TABLE = {}\ndef load(): TABLE.update(open('a'))\nload()", "TABLE['a']", "reads a file"),
        ("exec(open('helpers.py').read())", "helper()", "reads a file"),
        ("BAR = bar()\nfrom not_installed import bar", "BAR", "imports not_installed"),
        ("with open('prompt.txt') as file: PROMPT = file.read()", "PROMPT", "reads a file"),
        ("%run helpers.py", "helper()", "reads a file"),
        ("import os\nNAME = os.environ['MADE_UP']", "NAME", "environment variable"),
        ("", "open('prompt.txt')", "reads a file"),
        ("import os", "os.environ['MADE_UP']", "environment variable"),
        ("NAME = input()", "NAME", "asks for input"),
        ("files = !ls", "files", "shell command"),
    ],
)
def test_what_the_grader_lacks_holds_only_the_answer_that_needs_it(
    runner, tmp_path, above, body, cause
):
    notebook = answering(right_but_first(body)).add_below("setup", above)
    outcome = graded(runner, notebook, tmp_path, [FLAGSHIP, LAST])
    assert statuses(outcome) == ["held", "passed"]
    assert cause in outcome.verdicts[0].message and "Your line" in outcome.verdicts[0].message


def test_an_error_in_a_lambda_is_held_too(runner, tmp_path):
    notebook = answering(f"{RIGHT}\nrun_subagent = handle_dispatch = lambda *_, **__: open('a')")
    assert statuses(graded(runner, notebook, tmp_path)) == ["held"]


@pytest.mark.parametrize(
    "above",
    [
        "!pip install not_installed\nimport not_installed",
        "from not_installed import helper\ndef helper(): ...",
        "try: from not_installed import helper\nexcept ImportError: helper = print",
        "from statistics import max as helper",
        "import os\nreply = os.environ['MADE_UP']\ndef helper():\n    reply = 1\n    return reply",
    ],
)
def test_a_wrong_answer_is_not_held_for_an_error_that_it_does_not_depend_on(
    runner, tmp_path, above
):
    notebook = answering(answer_that_does("return 'Done.' or helper")).add_below("setup", above)
    assert statuses(graded(runner, notebook, tmp_path)) == ["failed"]


@pytest.mark.parametrize(
    "body",
    [
        "from statistics import max",
        "raise ValueError(\"No module named 'x'\")",
        "return '[Errno 13] No such file or directory: a'",
        "{}['environ']",
        "open(_[-1].folder / 'absent')",
        "try: import not_installed\nexcept ImportError: return 'Done.'",
    ],
)
def test_the_students_own_mistake_is_not_held_whatever_it_says(runner, tmp_path, body):
    assert statuses(graded(runner, answering(answer_that_does(body)), tmp_path)) == ["failed"]


@pytest.mark.parametrize(
    ("source", "status"),
    [
        (f"{RIGHT}\nfuture syntax here", "error"),
        (f"from itertools import new_thing\n{right_but_first('new_thing')}", "failed"),
        (right_but_first("import itertools; itertools.new_thing"), "failed"),
    ],
    ids=["syntax", "import", "attribute"],
)
def test_what_a_newer_python_may_have_is_held(runner, tmp_path, source, status):
    for version, expected in [("3.99.0", "held"), (platform.python_version(), status)]:
        notebook = answering(source)
        notebook.json["metadata"]["language_info"] = {"version": version}
        assert statuses(graded(runner, notebook, tmp_path)) == [expected]
