"""Tests that a brief holds the whole job and the notes that bear on it, and no others."""

import random
from copy import deepcopy
from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from autograder.scenarios.verbatim import alteration, fragile
from cleanwindow.messages import Json
from cleanwindow.testing import Markers, leaked, markers_in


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
    """`serves` says which jobs a note bears on. The learner never sees it."""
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
    unrelated = [
        *("vendor/billing/", "shop/", "shop/carts.py", "Billing/tax.py", "v1x2/"),
        *("charge", first.upper(), f"{first} ", f"old/{first}", "Mailer_send", "send"),
        *("the offsite", "function", jobs[0]["sources"][0], "docs/", f"{markers.new()}/"),
    ]
    subjects += [(about, []) for about in unrelated]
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
        "The subagent will see this string and nothing else. Which notes would it be wrong "
        "without, and which would only cost tokens or mislead it?",
        "Decide about each note with two separate questions: does it bear on this job, and does "
        "it still hold? A note can be replaced by one that is about something else.",
        "Collect the ids that any note replaces.\n"
        "Keep a note if its id is not among them, and its `about` is None, equals the job's name "
        "or starts with one of the job's folders.\n"
        "Join the kept texts and every field of the job, each under a heading.",
    ),
)


def _cases(seed: int, evidence: Evidence) -> list[tuple[int, Json, list[Json], str]]:
    pairs = zip(_calls(seed), evidence["briefs"], strict=True)
    return [(*given, call["value"]) for given, call in pairs]


def _call(job: Json) -> str:
    return f"The brief for {job['name']!r} in {', '.join(job['folders'])}"


def _holds_some_of(text: str, brief: str) -> bool:
    return any(marker in brief for marker in markers_in(text))


@exercise.check("write_brief returns a string")
def returns_text(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["briefs"]:
        if call["error"]:
            return f"write_brief raised {call['error']}"
        if call["type"] != "str":
            return f"write_brief returned {shown(call['value'])}. Only text travels: return a str."
    return None


@exercise.check("The brief carries the whole job", 1, [returns_text])
def whole_job(seed: int, evidence: Evidence) -> str | None:
    for _, job, _, brief in _cases(seed, evidence):
        for field, value in job.items():
            for text in [value] if isinstance(value, str) else value:
                if text not in brief:
                    return (
                        f"{_call(job)} lacks {shown(text)}, from job[{field!r}].\n"
                        f"Expected every field word for word.{alteration(text, brief)}"
                    )
    return None


@exercise.check("No fact is missing", 2, [returns_text])
def every_fact(seed: int, evidence: Evidence) -> str | None:
    for index, job, notes, brief in _cases(seed, evidence):
        replaced = {note["replaces"] for note in notes}
        for note in notes:
            needed = index in note["serves"] and note["id"] not in replaced
            if needed and note["text"] not in brief:
                return (
                    f"{_call(job)} lacks the text of a note about {note['about']!r}, which bears "
                    "on the job and still holds.\nThe subagent has no other way to learn it. Look "
                    f"at which notes you keep.{alteration(note['text'], brief)}"
                )
    return None


@exercise.check("Nothing unrelated is pasted in", 3, [every_fact])
def nothing_unrelated(seed: int, evidence: Evidence) -> str | None:
    for index, job, notes, brief in _cases(seed, evidence):
        for note in notes:
            if index in note["serves"]:
                continue
            if _holds_some_of(note["text"], brief):
                return (
                    f"{_call(job)} holds a note about {note['about']!r}, which is neither that "
                    "name nor inside those folders.\nLook at how you compare `about`, and at "
                    "anything that outlives a call."
                )
            if leaked(note["about"], brief, allowed=job):
                return (
                    f"{_call(job)} names {note['about']!r}, the subject of an unrelated note.\n"
                    "Leave that out too: the lesson's subagent searches any folder that is named."
                )
    return None


@exercise.check("Replaced notes stay behind", 2, [every_fact])
def nothing_stale(seed: int, evidence: Evidence) -> str | None:
    for _, job, notes, brief in _cases(seed, evidence):
        by_id = {note["id"]: note for note in notes}
        for later in notes:
            if (old := by_id.get(later["replaces"])) and _holds_some_of(old["text"], brief):
                return (
                    f"{_call(job)} holds note {old['id']}, which note {later['id']} (about "
                    f"{later['about']!r}) replaces.\nThe subagent cannot tell that it no longer "
                    "holds. Look at `replaces` in all the notes, wherever they stand."
                )
    return None
