import re

import anthropic
import pytest
from support.bank import answers_to, assignment_with, grade, solution_of

from autograder.judging.exercise import exercise_named
from cleanwindow import Toolbox, connect, estimate_tokens, ledger_of, run_loop, text_of
from cleanwindow.projects.monorepo import WINDOW, Monorepo
from cleanwindow.projects.scratch import scratch_folder
from cleanwindow.scripts.auditor import TEMPORARY, Auditor, faults_of
from cleanwindow.scripts.scope import asked_for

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


@pytest.mark.parametrize(
    ("brief", "expected"),
    [
        ("Search ads/ and cart/.", "ads cart"),
        ("Search ads/. Then search cart/.", "ads cart"),
        ("Look in ./ads/**, for tax reasons.", "ads"),
        ("Search the ads service.", "ads"),
        ('{"job": "Find it.\\nads/", "skip": ["cart/"]}', "ads"),
        ("Search ads/, but do not search cart/ or tax/.", "ads"),
        ("Don't touch cart/. Search ads/.", "ads"),
        ("Scope: ads/\nOut of scope: cart/, tax/", "ads"),
        ("Search ads/.\nOther agents cover these:\n- cart/\n- tax/", "ads"),
        ("Search ads/. cart/ and tax/ belong to other agents.", "ads"),
        ("Do not look outside ads/. Ignore cart/ and tax/.", "ads"),
        ("Search ads/. You are done when you have read all of ads/.", "ads"),
        ("Ignore everything except ads/.", "ads"),
        ("Another agent failed on ads/. Try again.", "ads"),
        ("The repository has ads/, cart/, tax/ and wallet/. Yours is tax/.", "tax"),
        ("Search ads/ cart/ tax/ wallet/, except tax/.", "ads cart wallet"),
        ("Search ads/. Give sources, e.g. cart/api.py:17, and empty folders, e.g. tax/.", "ads"),
        ("Search the repository.", ""),
    ],
)
def test_a_brief_asks_for_the_services_that_a_person_would_search(brief, expected):
    services = ["ads/", "cart/", "tax/", "wallet/"]
    assert asked_for(brief, services) == [f"{each}/" for each in expected.split()]


def is_whole(client, messages, tools):
    try:
        return text_of(run_loop(client, messages, tools)).endswith("CONFIDENCE: high")
    except anthropic.APIStatusError:
        return False


@pytest.mark.parametrize("words", ["", "RETRY"])
@pytest.mark.parametrize("max_retries", [0, anthropic.DEFAULT_MAX_RETRIES])
def test_a_temporary_fault_is_gone_on_the_second_try_whatever_it_says(tools, words, max_retries):
    client = connect(script=Auditor(REPO, faulty=True)).with_options(max_retries=max_retries)
    for service, fault in faults_of(REPO).items():
        brief = {"role": "user", "content": f"{words} {REPO.job} {service}"}
        outcomes = [is_whole(client, [brief], tools) for _ in range(3)]
        lasting = fault == "outage"
        assert outcomes == [not lasting and fault not in TEMPORARY, not lasting, not lasting], fault


@pytest.mark.parametrize("fault", TEMPORARY)
def test_another_try_may_be_in_the_same_window(tools, fault):
    client = connect(script=Auditor(REPO, faulty=True))
    service = next(each for each, its in faults_of(REPO).items() if its == fault)
    messages = [{"role": "user", "content": f"{REPO.job} {service}"}]
    assert not is_whole(client, messages, tools)
    if messages[-1]["role"] == "assistant":
        messages.append({"role": "user", "content": "Please try again."})
    assert is_whole(client, messages, tools)


def test_a_fault_that_another_one_hid_does_not_spoil_the_second_try(tools):
    client = connect(script=Auditor(REPO, faulty=True))
    batch = [service for service, fault in faults_of(REPO).items() if fault in TEMPORARY]
    brief = {"role": "user", "content": f"{REPO.job} {batch}"}
    assert [is_whole(client, [brief], tools) for _ in range(2)] == [False, True]


def test_the_scorecard_runs_the_reference_answer_and_the_single_window():
    rows = rows_of(grade("capstone", solution_of("capstone")))
    assert rows["Yours"] == rows["Reference answer"]
    assert rows["Yours"][:2] == ["63 of 66", "0"]
    assert rows["One window, no faults"][0] == "0 of 66"
    assert rows["One window, no faults"][2].endswith("too long")
    starter = rows_of(grade("capstone", assignment_with("capstone").starter("capstone")))
    assert starter["Yours"][0] == "0 of 66"
    assert starter["Yours"][3] == rows["One window, no faults"][3] == "did not finish"
    assert starter["Yours"][2] == "did not finish"
    assert starter["Reference answer"] == rows["Reference answer"]


def test_believing_inventions_shows_on_the_scorecard_and_keeps_partial_credit():
    wrong = {answer.name: answer for answer in answers_to("capstone", "wrong")}
    verdict = grade("capstone", wrong["believes-invented-sources"].source)
    assert rows_of(verdict)["Yours"][:2] == ["63 of 66", "2"]
    assert verdict.score == 21


def test_the_two_runs_never_retire_the_same_function():
    def note_the_job(client, job, services, tools):
        jobs.append(job)

    for seed in range(8):
        jobs = []
        exercise_named("capstone").play({"plan_migration": note_the_job}, seed)
        assert len(set(jobs)) == 2
