"""What `autograder collect` tells the instructor."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from autograder.classroom.lms.matching import Owner

_OUTCOMES = ("new", "replaced", "unchanged", "kept")


@dataclass
class Report:
    assignment: str
    originals: Path
    outcomes: Counter[str] = field(default_factory=Counter)
    enrolled: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    late: list[str] = field(default_factory=list)
    by_name: list[str] = field(default_factory=list)
    other_name: list[str] = field(default_factory=list)
    groups: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    remarks: list[str] = field(default_factory=list)
    not_filed: list[str] = field(default_factory=list)

    def add(self, student: str, owner: Owner, outcome: str, remarks: list[str]) -> None:
        self.outcomes[outcome] += 1
        self.remarks += [f"{student}: {remark}" for remark in remarks]
        if owner.late and outcome != "kept":
            self.late.append(student)
        if owner.by_name:
            self.by_name.append(student)
        elif owner.other_name:
            self.other_name.append(f"{student} (as {owner.name})")
        if owner.group:
            self.groups[owner.group].append(student)

    def lines(self) -> list[str]:
        counts = ", ".join(f"{self.outcomes[each]} {each}" for each in _OUTCOMES)
        lists = {
            "There is no roster, so these ids were added": self.enrolled,
            "Marked LATE by Canvas (no penalty is applied)": self.late,
            "Matched by name alone": self.by_name,
            "Matched by Canvas id, under another name. If that is a group's, give "
            "`autograder init --roster` the groups and collect again": self.other_name,
            **{f"Group {name}": members for name, members in sorted(self.groups.items())},
            "No submission": self.absent,
        }
        lines = [f"{self.assignment}: {counts}. The originals are in {self.originals}."]
        lines += [f"{title}: {', '.join(ids)}" for title, ids in lists.items() if ids]
        if self.remarks:
            lines += ["Worth a look:", *(f"  {remark}" for remark in self.remarks)]
        if self.not_filed:
            lines += ["Not filed:", *(f"  {problem}" for problem in self.not_filed)]
            command = f"autograder collect {self.assignment} FILE --student ID"
            lines.append(f"To file one yourself: {command}")
        return lines
