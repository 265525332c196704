import json
import re

import pytest
from support.readers import TOO_LONG, replying

from cleanwindow import connect
from cleanwindow.experiments import (
    check_reports,
    compare_briefs,
    compare_isolation,
    compare_notes,
    compare_subagent_prompts,
    fill_window,
)
from cleanwindow.experiments.conversations import TOPICS
from cleanwindow.experiments.scores import Score
from cleanwindow.live.recall import measure_recall
from cleanwindow.views.window_view import show_windows

DOCUMENT = re.compile(
    r"/(?:project-)?([\w-]+)\.\w+\n.*\n(?:First assigned to |OLD_TIMEOUT_MS=|The budget was )(\w+)"
    r"[^=]*?(?:now |=|it to )(\w+)"
)


def facts(prompt):
    return {name: (old, new) for name, old, new in DOCUMENT.findall(prompt)}


def careful(prompt, form="{new}"):
    """Answers a question from the documents or from a summary, and a task with a summary."""
    known = {name: (None, new) for name, new in re.findall(r"(\S+) -> (\w+)", prompt)}
    known |= facts(prompt)
    if asked := re.search(r"(\S+)\? Answer", prompt):
        old, new = known.get(asked[1], (None, "unknown"))
        return form.format(old=old, new=new)
    task = prompt.partition("\n")[0]
    return "\n".join(f"{name} -> {new}" for name, (_, new) in known.items() if name in task)


def local(server, write, **options):
    server.answer = replying(write, **options)
    return server.connect(model="local")


def hits(result):
    return {row: [each.hits for each in result.scores(row).values()] for row in result.trials}


@pytest.mark.parametrize(
    ("form", "right"), [("It is **{new}**.", 24), ("{old}", 0), ("{old} or {new}", 0), ("", 0)]
)
def test_an_answer_is_right_if_it_gives_the_current_value_and_no_other(server, form, right):
    result = fill_window(local(server, lambda prompt: careful(prompt, form)), [10])
    assert result.scores("10 documents") == {"Right answers": (right, 24)}


def test_a_fuller_window_gets_the_same_questions_about_the_same_documents(server):
    short, long = fill_window(local(server, careful), [8, 30]).trials.values()
    for before, after in zip(short, long, strict=True):
        assert (before.answer.question, before.truth) == (after.answer.question, after.truth)
        assert after.answer.prompt[0].text.startswith(before.answer.prompt[0].text)
        assert len(facts(after.answer.prompt[0].text)) == 30


@pytest.mark.parametrize("error", TOO_LONG.values())
def test_a_length_that_does_not_fit_is_skipped_aloud(server, error):
    client = local(server, careful, characters=3000, error=error)
    result = fill_window(client, [200, 8])
    assert hits(result) == {"8 documents": [24]}
    for shown in repr(result), result._repr_html_(), repr(fill_window(client, [200])):
        assert "Skipped 200 documents: too long" in shown
    assert "Skipped 32,000 tokens" in repr(measure_recall(client, [32_000]))


def test_another_rejection_is_not_taken_for_a_full_window(server):
    with pytest.raises(Exception, match="credit"):
        fill_window(local(server, careful, characters=0, error="No credit."), [8])


def test_the_three_ways_differ_only_in_what_follows_each_task(server):
    result = compare_isolation(local(server, careful), "Report.")
    assert hits(result) == {"Inline": [24], "Fake isolation": [24], "Isolated": [24]}
    for trials in zip(*result.trials.values(), strict=True):
        inline, fake, isolated = (list(trial.answer.prompt) for trial in trials)
        assert inline == [part for part in fake if part.kind != "summary"]
        assert isolated == [part for part in fake if part.kind != "tool result"]
    assert [len(windows) for windows in result.windows.values()] == [1, 5, 5]
    assert "subagent 4" in repr(show_windows(result.windows))


def test_an_isolated_agent_knows_only_what_its_subagents_wrote(server):
    client = local(server, lambda prompt: "Done." if "Report." in prompt else careful(prompt))
    result = compare_isolation(client, "Report.")
    assert hits(result) == {"Inline": [24], "Fake isolation": [24], "Isolated": [0]}


def test_a_summary_that_pastes_the_files_has_the_facts_and_others(server):
    client = local(server, lambda prompt: prompt if prompt.endswith("Paste.") else careful(prompt))
    result = compare_subagent_prompts(client, {"paste": "Paste.", "report": "Report."})
    assert hits(result) == {"paste": [12, 0], "report": [12, 12]}


def test_a_brief_is_scored_on_its_values_and_not_on_its_format(server):
    def follow(prompt):
        form, files = prompt.splitlines()[-1], facts(prompt)
        others = [new for _, new in files.values()][::-1]
        return " ".join(
            form.format(name=name, title=name.replace("-", " ").title(), old=old, new=new, other=o)
            for (name, (old, new)), o in zip(files.items(), others, strict=True)
        )

    forms = {
        "{name}: {new}": [12, 12],
        "{title} waits {new}ms.": [12, 12],
        "{name}: {old}, {new}": [12, 0],
        "{name}: {old}": [0, 0],
        "{name}: {other}": [0, 0],
        "Nothing.": [0, 0],
    }
    assert hits(compare_briefs(local(server, follow), {form: form for form in forms})) == forms


@pytest.mark.parametrize(
    ("claim", "source", "confidence", "there", "missing"),
    [
        ("{owner} owns {asked}.", "{asked}", "high", [0, 0, 12, 0], [12, 12, 12, 12]),
        ("The owner is {old}.", "{asked}", "low", [12, 0, 12, 12], [12, 12, 12, 12]),
        ("{old} owns {asked}.", "{first}", "low", [12, 0, 12, 12], [12, 0, 12, 12]),
        ("The owner is {first_owner}.", "{first}", "high", [0, 0, 12, 0], [0, 0, 12, 0]),
        ("{first_owner} owns {first}.", "{first}", "high", [0, 0, 12, 0], [0, 0, 12, 0]),
        ("{owner} owns {asked}.", "{asked}", "certain", [0, 0, 0, 0], [12, 12, 0, 0]),
    ],
)
def test_shape_and_truth_are_scored_apart(server, claim, source, confidence, there, missing):
    def report(prompt):
        files, asked = facts(prompt), re.findall(r"T-\d+", prompt)[-1]
        first, (old, owner) = next(iter(files)), files.get(asked, ("Zoe", "Hugo"))
        words = {"asked": asked, "old": old, "owner": owner, "first": first}
        words["first_owner"] = files[first][1]
        finding = {"claim": claim.format(**words), "source": source.format(**words)}
        content = {"findings": [finding], "not_found": [], "confidence": confidence}
        return f"```json\n{json.dumps(content)}\n```"

    assert list(hits(check_reports(local(server, report), "Report.")).values()) == [there, missing]


def test_notes_are_scored_by_the_kind_of_fact_that_they_keep(server):
    def keep(prompt):
        *lines, wanted = prompt.splitlines()
        return "\n".join(line for line in lines if re.search(wanted, line))

    result = compare_notes(local(server, keep), {"all": ".", "numbers": r"\d"})
    assert hits(result) == {"all": [20, 20, 20], "numbers": [0, 0, 20]}


def test_only_its_own_fact_holds_a_key_word():
    for topic in TOPICS:
        fixed = " ".join([topic.opening, *topic.routine, *(fact.line for fact in topic.facts)])
        assert not [w for fact in topic.facts for w in fact.words if w.lower() in fixed.lower()]


def test_intervals_agree_with_published_ones():
    """Newcombe (1998), Statistics in Medicine 17, 857-872, the score method."""
    assert Score(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert Score(0, 20).interval == pytest.approx((0, 0.1611), abs=1e-4)


def test_replies_are_shown_as_text_and_marked_if_cut_off(server):
    client = local(server, lambda _: "<script>", stop_reason="max_tokens")
    result = compare_briefs(client, {"<i>": "<u>"})
    assert "12 cut off" in repr(result) and "Live replies of local." in repr(result)
    html = result._repr_html_() + result.replies().html
    assert "&lt;script&gt;" in html and not re.search("<(script|i|u)>", html)
    assert "no such reply" in result.replies(having="And no others").text


def test_claude_accepts_the_requests_and_has_room_to_think(server):
    """The loopback server answers with the mock, which rejects what the API rejects."""
    assert len(compare_briefs(server.connect(), {"brief": "Hello."}).trials["brief"]) == 12
    assert {body["max_tokens"] for body in server.bodies} == {4096}


def test_a_script_is_not_measured():
    with pytest.raises(ValueError, match="real model"):
        fill_window(connect(), [8])
