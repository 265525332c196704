"""A sample of the cases of case-file. benchmarks/cases.py tries 200."""

import hashlib

import pytest
from support.bank import grade, solution_of
from support.cases import passed_off_as, practice_case, probe_report, verdict_on

from autograder.exercises.lesson10_leaks._cases import LEAKS, case_named
from autograder.judging.render import verdict_text

CASES = [practice_case(seed) for seed in range(200)]
KINDS = [leak for group in LEAKS for leak in group]


def case_with(leak):
    return next(case for case in CASES if leak in case.leaks and len(case.leaks) == 3)


@pytest.mark.parametrize("case", CASES[:3], ids=lambda case: case.id)
def test_a_case_scores_nothing_as_drawn_and_all_when_fixed(case):
    drawn = verdict_on(case, case.leaks)
    assert drawn.checks[0].passed and (drawn.score, drawn.max_score) == (0, 12), verdict_text(drawn)
    assert verdict_on(case, ()).score == 12
    assert grade("case-file", passed_off_as(case, CASES[-1])).score == 0


@pytest.mark.slow
@pytest.mark.parametrize("leak", KINDS, ids=lambda leak: leak.name)
def test_each_kind_costs_its_share_and_the_probe_finds_it(leak):
    case = case_with(leak)
    verdict = verdict_on(case, [leak])
    assert [check.passed for check in verdict.checks[1:]] == [e != leak for e in case.leaks]
    assert verdict.score == 8
    assert {each["kind"] for each in probe_report(case, [leak]).findings} & {"in", "out", "between"}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES[:6], ids=lambda case: case.id)
def test_the_probe_passes_a_worked_fix_on_all_its_paths(case):
    assert probe_report(case, ()).passed


def test_a_new_leak_in_an_easy_case_does_not_pass():
    source = CASES[0].source(()).replace('turns."', 'turns. {run.steps}"')
    verdict = grade("case-file", source)
    assert (verdict.status, verdict.score) == ("failed", 0)
    assert "output of search" in verdict_text(verdict)


@pytest.mark.parametrize(
    ("feature", "old", "new", "says"),
    [
        ("meter", " + run.reply.usage.output_tokens", "", "The subagents used"),
        ("background", "def collect", "def unused", "collect raised AttributeError"),
    ],
)
def test_deleting_a_feature_is_no_fix(feature, old, new, says):
    case = next(case for case in CASES if feature in case.features)
    verdict = grade("case-file", case.source(()).replace(old, new))
    assert verdict.score == 0 and says in verdict.checks[0].message


def test_every_harness_is_short():
    for case in CASES:
        lines = case.source(case.leaks).splitlines()
        assert 60 <= len(lines) <= 100 and max(map(len, lines)) <= 100, case.id


def test_the_solution_is_the_worked_fix_of_its_case():
    assert solution_of("case-file") == case_named("practice 3-8").source(())


def test_an_id_keeps_its_case():
    """Saved answers depend on it. A change to the template's wording is safe."""
    cases = [*CASES, *(case_named(f"student s{number}") for number in range(200))]
    drawn = [
        ([leak.name for leak in c.leaks], c.features, c.label, c.failed, c.log, c.meter)
        for c in cases
    ]
    judged = [(case.domain.rule, case.domain.calls) for case in cases]
    assert hashlib.sha256(repr([drawn, judged]).encode()).hexdigest()[:12] == "02d31a83ce6a"


@pytest.mark.parametrize("typed", ["AB-12", "ab 12", "0ab12", "\uff41b12\u200b"])
def test_harmless_differences_in_an_id_give_the_same_case(typed):
    theirs, usual = case_named(f"student {typed}"), case_named("student ab12")
    assert passed_off_as(theirs, usual) == theirs.source(())
    assert theirs.leaks == usual.leaks and len(usual.leaks) == 3
