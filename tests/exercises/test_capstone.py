import re

import anthropic
import pytest
from support.bank import answers_to, assignment_with, grade, solution_of

from autograder.judging.exercise import exercise_named
from cleanwindow import Toolbox, connect, estimate_tokens, ledger_of, run_loop, text_of
from cleanwindow.projects.monorepo import WINDOW, Monorepo
from cleanwindow.projects.scratch import scratch_folder
from cleanwindow.scripts.auditor import PASSING, Auditor, faults_of

REPO = Monorepo(3)


@pytest.fixture(scope="module")
def tools():
    return Toolbox(scratch_folder(REPO.files))


def survey(tools, words, faulty=False):
    client = connect(script=Auditor(REPO, faulty=faulty), window=WINDOW)
    messages = [{"role": "user", "content": f"{REPO.job} {words}"}]
    return run_loop(client, messages, tools), ledger_of(client)


def rows_of(verdict):
    return {name: cells for name, *cells in verdict.scorecard[1:]}


@pytest.mark.parametrize("seed", range(5))
def test_the_known_calls_are_those_in_the_files(seed):
    repo = Monorepo(seed)
    assert set(repo.calls) == {
        f"{path}:{number}"
        for path, text in repo.files.items()
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip().startswith(f"paylib.{repo.name}(")
    }


def test_four_services_fit_with_the_promised_room_and_all_of_them_do_not(tools):
    padding = "word " * 1500
    assert estimate_tokens(padding) == 3000
    reply, _ = survey(tools, " ".join([padding, *REPO.services[:4]]))
    findings = dict(re.findall(r"^(\S+:\d+) (.*)", text_of(reply), re.MULTILINE))
    assert findings == dict(list(REPO.calls.items())[:12])
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        survey(tools, " ".join(REPO.services))


def test_a_path_names_no_service_and_a_done_one_is_skipped(tools):
    first, second, third = REPO.services[:3]
    reply, ledger = survey(tools, f"{first} {second} DONE {first} See {third}api.py:17.")
    assert re.findall(r"DONE (\S+)", text_of(reply)) == [second]
    assert len(ledger.exchanges) == 3


def test_a_fault_follows_from_the_request_and_not_from_what_came_before(tools):
    client = connect(script=Auditor(REPO, faulty=True))

    def is_whole(brief):
        try:
            reply = run_loop(client, [{"role": "user", "content": f"{REPO.job} {brief}"}], tools)
        except anthropic.APIStatusError:
            return False
        return text_of(reply).endswith("CONFIDENCE: high")

    for service, fault in faults_of(REPO).items():
        outcomes = [is_whole(f"{words} {service}") for words in ("RETRY", "", "")]
        lasting = fault == "outage"
        assert outcomes == [not lasting, *[not lasting and fault not in PASSING] * 2], fault


def test_the_scorecard_runs_the_reference_answer_and_the_single_window():
    rows = rows_of(grade("capstone", solution_of("capstone")))
    assert rows["Yours"] == rows["Reference answer"]
    assert rows["Yours"][:2] == ["63 of 66", "0"]
    assert rows["One window, no faults"][0] == "0 of 66"
    assert rows["One window, no faults"][2].endswith("too long")
    starter = rows_of(grade("capstone", assignment_with("capstone").starter("capstone")))
    assert starter["Yours"][0] == "0 of 66"
    assert starter["Reference answer"] == rows["Reference answer"]


def test_believing_inventions_shows_on_the_scorecard_and_keeps_partial_credit():
    wrong = {answer.name: answer for answer in answers_to("capstone", "wrong")}
    verdict = grade("capstone", wrong["believes-invented-sources"].source)
    assert rows_of(verdict)["Yours"][:2] == ["63 of 66", "2"]
    assert verdict.score == 20


def test_the_two_runs_never_retire_the_same_function():
    def note_the_job(client, job, services, tools):
        jobs.append(job)

    for seed in range(8):
        jobs = []
        exercise_named("capstone").scenario({"plan_migration": note_the_job}, seed)
        assert len(set(jobs)) == 2
