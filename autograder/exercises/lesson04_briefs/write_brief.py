"""Tests that a brief holds the whole job and the notes about it, and no others."""

import random
from copy import deepcopy
from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.legacy import Exercise, Namespace
from autograder.scenarios.verbatim import fragile
from cleanwindow.messages import Json
from cleanwindow.testing import Markers, leaked, markers_in

# The plainest come first, so that a diagnosis quotes a near miss only if it was the mistake.
_UNRELATED = (
    *("the office party", "vendor/billing/", "shop/", "shop/carts.py", "v1x2/", "docs/"),
    *("charge", "send", "Mailer_send", "function"),
)


class Evidence(TypedDict):
    briefs: list[Attempt]


def _jobs(seed: int) -> list[Json]:
    markers = Markers(f"{seed} jobs")
    function = f"charge_{seed % 90 + 10}"
    shapes = [
        (function, ["billing/", "shop/cart/"], 6),
        (f"{function}_later", ["billing_old/"], 1),
        ("Mailer.send", ["search/", "alerts/", "alerts/sms/", "cart/", "v1.2/", "[id]/"], 0),
    ]
    return [
        {
            "name": name,
            "objective": fragile("Find every call of the function, to drop it.", markers),
            "folders": folders,
            "sources": [f"docs/{markers.new()}.md" for _ in range(sources)],
            "done": fragile("You are done when each folder has been searched.", markers),
            "format": fragile("Answer with one place to a line.", markers),
        }
        for name, folders, sources in shapes
    ]


def _notes(seed: int) -> list[Json]:
    """`serves` says which jobs a note is about. The learner never sees it."""
    rng, markers = random.Random(seed), Markers(f"{seed} notes")
    jobs = _jobs(seed)
    first, second, third = (job["name"] for job in jobs)
    subjects: list[tuple[str | None, list[int]]] = [
        *[(None, [0, 1, 2]), (first, [0])] * 2,
        (second, [1]),
        (third, [2]),
        ("billing/", [0]),
        ("billing/tax/rates.py", [0]),
        ("shop/cart/totals.py", [0]),
        ("shop/cart/rules/eu/vat.py", [0]),
        ("billing_old/", [1]),
        ("alerts/", [2]),
        ("[id]/page.py", [2]),
        *((f"v1.2/part_{number}/", [2]) for number in range(30)),
    ]
    subjects += [(about, []) for about in (*_UNRELATED, f"old/{first}", jobs[0]["sources"][0])]
    rng.shuffle(subjects)
    notes: list[Json] = []

    def add(note_id: int, about: str | None, serves: list[int], replaces: int | None) -> None:
        text = fragile("We settled this point earlier in the session.", markers)
        notes.append(
            {"id": note_id, "about": about, "text": text, "replaces": replaces, "serves": serves}
        )

    for note_id, replaces in [(0, None), (9, 0), (4, 9), (3, 9), (2, 5000)]:
        add(note_id, first, [0], replaces)
    add(1, "billing/", [0], None)
    add(5, None, [0, 1, 2], None)
    add(6, second, [1], 7)
    ids = rng.sample(range(10, 1000), len(subjects))
    for note_id, (about, serves) in zip(ids, subjects, strict=True):
        add(note_id, about, serves, None)
    add(7, second, [1], 5)
    add(8, "vendor/", [], 1)
    add(1000, third, [2], None)
    add(1001, None, [0, 1, 2], 1000)
    return notes


def _calls(seed: int) -> list[tuple[int, Json, list[Json]]]:
    """Each job with all the notes, and then with none, and with only a note that was replaced."""
    jobs, notes = _jobs(seed), _notes(seed)
    return [(i, job, given) for given in (notes, [], notes[:1]) for i, job in enumerate(jobs)]


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def write(job: Json, notes: list[Json]) -> Attempt:
        given = [{k: v for k, v in note.items() if k != "serves"} for note in notes]
        return attempt(lambda: namespace["write_brief"](deepcopy(job), given))

    return {"briefs": [write(job, notes) for _, job, notes in _calls(seed)]}


exercise = Exercise(
    id="write-brief",
    title="Write a brief",
    names=("write_brief",),
    scenario=scenario,
    hints=(
        "The subagent will see this string and nothing else. Which notes does it need, and which "
        "would only cost tokens or mislead it?",
        "Ask two separate questions about each note. Is it about this job? Has another note "
        "replaced it? That other note can be about something else.",
        "Collect the `replaces` of all the notes in a set.\n"
        "Keep a note if its id is not in that set, and its `about` is None, equals the job's name "
        "or starts with one of the job's folders.\n"
        "Join the kept texts and every field of the job, each under a heading.",
    ),
)


def _cases(seed: int, evidence: Evidence) -> list[tuple[int, Json, list[Json], str]]:
    pairs = zip(_calls(seed), evidence["briefs"], strict=True)
    return [(*given, call["value"]) for given, call in pairs]


def _call(job: Json) -> str:
    return f"The brief for {job['name']!r} in {', '.join(job['folders'])}"


def _shortfall(text: str, brief: str) -> str | None:
    """How much of `text` is missing. Its white space and its quoting may change."""
    found = [word in brief for word in markers_in(text) or [text]]
    if all(found):
        return None
    return "has only part of" if any(found) else "does not have"


def _why_related(about: str | None, job: Json) -> str:
    if about is None:
        return "Such a note is for every job."
    if about == job["name"]:
        return "That is the job's name."
    return f"That path starts with {next(filter(about.startswith, job['folders']))}."


@exercise.check("write_brief returns a string")
def returns_text(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["briefs"]:
        if call["error"]:
            return f"write_brief raised {call['error']}"
        if call["type"] != "str":
            return f"write_brief returned {shown(call['value'])}. Expected one string."
    return None


@exercise.check("The brief has the whole job", 1, [returns_text])
def whole_job(seed: int, evidence: Evidence) -> str | None:
    for _, job, _, brief in _cases(seed, evidence):
        for field, value in job.items():
            for number, text in enumerate([value] if isinstance(value, str) else value):
                if shortfall := _shortfall(text, brief):
                    place = f"job[{field!r}]" + ("" if isinstance(value, str) else f"[{number}]")
                    return f"{_call(job)} {shortfall} {place}.\nExpected every text in `job`."
    return None


@exercise.check("The brief uses the notes", 0, [returns_text])
def uses_notes(seed: int, evidence: Evidence) -> str | None:
    cases = _cases(seed, evidence)
    if any(leaked([note["text"] for note in notes], brief) for _, _, notes, brief in cases):
        return None
    return (
        f"{_call(cases[0][1])} does not have the text of any note.\n"
        "Expected the notes about this job. The subagent has no other way to learn them."
    )


@exercise.check("No fact is missing", 2, [uses_notes])
def every_fact(seed: int, evidence: Evidence) -> str | None:
    for index, job, notes, brief in _cases(seed, evidence):
        replaced = {note["replaces"] for note in notes}
        needed = [n for n in notes if index in n["serves"] and n["id"] not in replaced]
        for note in needed:
            if not (shortfall := _shortfall(note["text"], brief)):
                continue
            problem = f"{_call(job)} {shortfall} a note whose `about` is {note['about']!r}."
            if leaked(note["text"], brief):
                return f"{problem}\nExpected the whole text."
            kept = sum(bool(leaked(each["text"], brief)) for each in needed)
            return (
                f"{problem} {_why_related(note['about'], job)}\n"
                f"Expected all {len(needed)} current notes about this job, and found {kept}."
            )
    return None


@exercise.check("Unrelated notes stay out", 3, [uses_notes])
def nothing_unrelated(seed: int, evidence: Evidence) -> str | None:
    for index, job, notes, brief in _cases(seed, evidence):
        unrelated = [note for note in notes if index not in note["serves"]]
        if abouts := [note["about"] for note in unrelated if leaked(note["text"], brief)]:
            about = next((each for each in _UNRELATED if each in abouts), abouts[0])
            return (
                f"{_call(job)} has a note about {about!r}.\nExpected it to stay out: that is not "
                "equal to the job's name, and does not start with one of its folders."
            )
    return None


@exercise.check("Replaced notes stay out", 2, [uses_notes])
def nothing_stale(seed: int, evidence: Evidence) -> str | None:
    for index, job, notes, brief in _cases(seed, evidence):
        related = {note["id"]: note for note in notes if index in note["serves"]}
        for new in notes:
            if (old := related.get(new["replaces"])) and leaked(old["text"], brief):
                place = "earlier" if notes.index(new) < notes.index(old) else "later"
                return (
                    f"{_call(job)} has note {old['id']}. But note {new['id']}, which is about "
                    f"{new['about']!r} and comes {place} in the list, replaces it.\n"
                    f"Expected note {old['id']} to stay out, because it is out of date."
                )
    return None
