"""One student's work on one assignment, from the files in submitted/ to its total."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Literal, Self

from autograder.classroom.lms.students import Student
from autograder.notebooks.assignments import CHECK_SUFFIX
from cleanwindow.messages import Json

Status = Literal["graded", "blank", "held", "unreadable", "not-graded", "missing"]


@dataclass(frozen=True)
class Question:
    """A cell that has points."""

    points: float
    is_code: bool


@dataclass(frozen=True)
class Mark:
    """What a person entered in the formgrader for one cell, and the answer that they saw."""

    name: str
    answer: str
    score: float | None = None
    extra_credit: float | None = None
    comment: str | None = None
    waiting: bool = False
    """A person has yet to decide the points."""

    @property
    def has_points(self) -> bool:
        return self.score is not None or bool(self.extra_credit)


@dataclass(frozen=True)
class Record:
    """What is kept about a grading, besides its scores."""

    fingerprint: str = ""
    """Of the files that were graded."""
    status: Status = "not-graded"
    """As grading left it. A person's marks can change it: see `Work.status`."""
    problems: list[str] = field(default_factory=list)
    """What a person should look at."""
    repairs: list[str] = field(default_factory=list)
    """What was put right without one."""
    causes: list[str] = field(default_factory=list)
    """Why the work was held."""
    flags: list[str] = field(default_factory=list)
    """For the instructor alone. The student reads the other three lists too."""
    answers: Mapping[str, str] = field(default_factory=dict)
    """A digest of the answer to each question."""
    failures: Mapping[str, list[str]] = field(default_factory=dict)
    """What failed in each exercise."""
    judged_by: str = ""
    """The version of the grader. Empty if no code was run."""
    earlier_marks: Sequence[Mark] = ()
    """The last mark of each answer that this student has handed in, oldest first."""

    def answer_in(self, name: str) -> str:
        """What a mark in this cell is about: an answer or, if none was read, the whole file."""
        return self.answers.get(name) or self.answers.get(name + CHECK_SUFFIX) or self.fingerprint

    def marks_for_other_answers(self, name: str) -> list[Mark]:
        return [
            e for e in self.earlier_marks if e.name == name and e.answer != self.answer_in(name)
        ]

    def points_to_review(self, name: str) -> Mark | None:
        """The last decision on another answer to this question, if it gave points."""
        decided = [mark for mark in self.marks_for_other_answers(name) if not mark.waiting]
        return decided[-1] if decided and decided[-1].has_points else None


@dataclass(frozen=True)
class Work:
    """Questions, scores and marks go by the name of their cell."""

    student: Student
    assignment: str
    questions: Mapping[str, Question]
    fingerprint: str
    """Of the files that are in submitted/ now. Empty if nothing was handed in."""
    record: Record = field(default_factory=Record)
    scores: Mapping[str, float] = field(default_factory=dict)
    """The autograder's. An answer that only a person can mark has none."""
    marks: Mapping[str, Mark] = field(default_factory=dict)
    timestamp: datetime | None = None
    due: datetime | None = None
    """With the student's extension."""
    penalty: float = 0
    submission_id: str = ""
    notebook_id: str = ""
    """Both are nbgrader's, and empty until the work is first stored."""
    notebook: Json | None = None
    """For autograded/, if this run graded the work."""
    remarks: Sequence[str] = ()
    """What this run noticed. They are not stored."""

    @property
    def student_id(self) -> str:
        return self.student.id

    @property
    def is_current(self) -> bool:
        """Whether what is stored is about the files in submitted/. If not, none of it counts."""
        return bool(self.fingerprint) and self.record.fingerprint == self.fingerprint

    @property
    def is_replaced(self) -> bool:
        """Whether the gradebook still has scores for files that have changed or gone."""
        return self.record.status != "not-graded" and not self.is_current

    @cached_property
    def status(self) -> Status:
        if not self.is_current:
            return "not-graded" if self.fingerprint else "missing"
        if any(self.questions[name].is_code for name in self.waiting):
            return "unreadable" if self.record.status == "unreadable" else "held"
        return "blank" if self.record.status == "blank" else "graded"

    @property
    def has_scores(self) -> bool:
        return self.status in ("graded", "blank")

    def mark(self, name: str) -> Mark:
        return self.marks.get(name) or Mark(name, "", waiting=name not in self.scores)

    @cached_property
    def waiting(self) -> list[str]:
        """The questions whose points a person has yet to decide."""
        return [name for name in self.questions if self.mark(name).waiting]

    @property
    def to_review(self) -> dict[str, Mark]:
        """For each waiting question whose answer changed after it got points, those points."""
        changed = (name for name in self.waiting if name in self.record.answers)
        return {name: mark for name in changed if (mark := self.record.points_to_review(name))}

    def points_for(self, name: str) -> float:
        mark = self.mark(name)
        points = self.scores.get(name, 0) if mark.score is None else mark.score
        return 0 if mark.waiting or not self.is_current else points + (mark.extra_credit or 0)

    def automatic_comment(self, name: str) -> str | None:
        unanswered = name in self.scores and not self.questions[name].is_code
        return "No response." if unanswered else None

    def comment_on(self, name: str) -> str:
        comment = self.mark(name).comment
        return (self.automatic_comment(name) if comment is None else comment) or ""

    @property
    def total(self) -> float:
        """Of what has been decided so far, less the late penalty."""
        return sum(map(self.points_for, self.questions)) - self.penalty

    @property
    def score(self) -> float | None:
        """The total, once it is final."""
        return self.total if self.has_scores and not self.waiting else None

    @property
    def max_score(self) -> float:
        return sum(question.points for question in self.questions.values())

    @property
    def to_mark(self) -> int | None:
        return len(self.waiting) if self.has_scores else None

    def is_marked_like(self, other: Self) -> bool:
        return (self.waiting, self.penalty) == (other.waiting, other.penalty) and all(
            self.points_for(name) == other.points_for(name)
            and self.comment_on(name) == other.comment_on(name)
            for name in self.marks
        )

    def in_place_of(self, stored: Self) -> Self:
        """With the marks of the stored work. None is lost, and each counts only for its answer."""
        history = {(mark.name, mark.answer): mark for mark in stored.record.earlier_marks}
        marked_before = {name for name, _ in history}
        files = self.record.fingerprint
        same_files = bool(files) and files == stored.record.fingerprint
        for name, mark in stored.marks.items():
            # To leave an answer's field empty, after another answer got points, is a decision too.
            if mark.has_points or mark.comment is not None or name in marked_before:
                answer = self.record.answer_in(name) if same_files else mark.answer
                history.pop((name, mark.answer), None)
                history[name, answer] = replace(mark, answer=answer)
        record = replace(self.record, earlier_marks=list(history.values()))

        marks = {}
        for name in {*self.questions, *(name for name, _ in history)} if files else ():
            answer = record.answer_in(name)
            mark = history.get((name, answer), Mark(name, answer, waiting=True))
            unsure = name not in self.scores or (mark.waiting and record.points_to_review(name))
            waiting = name in self.questions and mark.score is None and bool(unsure)
            marks[name] = replace(mark, waiting=waiting)
        return replace(self, record=record, marks=marks)
