"""Tests that two Claude Code agent files grant what their jobs need, and nothing more."""

import re
from functools import partial
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from cleanwindow.claude_code import Agent, parse_agent
from cleanwindow.claude_code.agents import tool_of

REVIEWER, RUNNER = "REVIEWER_FILE", "TEST_RUNNER_FILE"
MOST_TURNS = 20
SCRIPT = "./scripts/only-tests.sh"

_MODES_THAT_ASK_OR_REFUSE = ("default", "manual", "dontAsk")
_RUNS_THE_SCRIPT = re.compile(
    r"((ba)?sh +)?(\./|\$\{?CLAUDE_PROJECT_DIR\}?/)?scripts/only-tests\.sh"
)


class Evidence(TypedDict):
    files: dict[str, Attempt]
    """By the name of the variable."""


def scenario(namespace: Namespace, seed: int) -> Evidence:
    return {"files": {name: attempt(partial(namespace.get, name)) for name in (REVIEWER, RUNNER)}}


exercise = Exercise(
    id="agent-file",
    title="Two agents with the least privilege",
    names=(REVIEWER, RUNNER),
    scenario=scenario,
    hints=(
        "Forget what the prompts say. Which tools does each file leave its agent with, and which "
        "of them can change a file?",
        "Print parse_agent(REVIEWER_FILE) and read its tools and warnings. A deny list keeps all "
        "that it does not name, parentheses do not narrow Bash, and one more field adds tools.",
        "Reviewer: list the three tools under `tools`, and drop the fields that widen it.\n"
        "Test runner: list the two tools, set `model` and `maxTurns`, drop the permission mode, "
        "and adapt the lesson's `hooks` block, with Bash as the matcher and the script as command.",
    ),
)


def _agent(evidence: Evidence, variable: str) -> Agent:
    return parse_agent(evidence["files"][variable]["value"])


def _load_problem(evidence: Evidence, variable: str, name: str) -> str | None:
    if (file := evidence["files"][variable])["type"] != "str":
        return f"{variable} is {shown(file['value'])}. Expected the file's text, a string."
    agent = _agent(evidence, variable)
    if agent.problems:
        return f"Claude Code would not load {variable}. {' '.join(agent.problems)}"
    if agent.name != name:
        return f"{variable} has the name {shown(agent.name)}. Expected {name!r}."
    return None if agent.prompt else f"{variable} has no system prompt after its second --- line."


def _privilege_problem(agent: Agent, needed: set[str], modes: tuple[str, ...]) -> str | None:
    expected = f"Expected exactly {', '.join(sorted(needed))}."
    advice = "".join(f"\n{warning}" for warning in agent.warnings)
    if agent.tools is None:
        return (
            f"{agent.name} inherits every tool that it does not deny. {expected} "
            f"Look at `tools`.{advice}"
        )
    if (granted := set(map(tool_of, agent.tools))) != needed:
        return (
            f"{agent.name} ends up with {', '.join(sorted(granted)) or 'none'}. {expected}{advice}"
        )
    if agent.fields.get("mcpServers"):
        return f"{agent.name} sets `mcpServers`, which starts servers that its job does not need."
    if (mode := agent.fields.get("permissionMode")) not in (None, *modes):
        return (
            f"{agent.name} has the permissionMode {shown(mode)}. "
            f"Leave it out, or use one of {', '.join(modes)}."
        )
    return None


def _mappings_under(key: str, value: Any) -> list[dict[str, Any]]:
    items = value.get(key) if isinstance(value, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _matches_bash(matcher: Any) -> bool:
    """A matcher is everything, or a list of exact names, or else a regular expression."""
    if not isinstance(matcher, str):
        return matcher is None
    if re.fullmatch(r"[\w\s,|-]+", matcher):
        return "Bash" in re.findall(r"[\w-]+", matcher)
    try:
        return matcher == "*" or bool(re.search(matcher, "Bash"))
    except re.error:
        return False


def _runs_the_script(hook: dict[str, Any]) -> bool:
    command = re.sub("[\"']", "", str(hook.get("command"))).strip()
    return bool(_RUNS_THE_SCRIPT.fullmatch(command))


@exercise.check("The reviewer loads")
def reviewer_loads(seed: int, evidence: Evidence) -> str | None:
    return _load_problem(evidence, REVIEWER, "reviewer")


@exercise.check("The reviewer can only read", 3, [reviewer_loads])
def reviewer_only_reads(seed: int, evidence: Evidence) -> str | None:
    agent = _agent(evidence, REVIEWER)
    if agent.fields.get("hooks"):
        return "reviewer sets `hooks`, which run commands whatever its tools are. Expected none."
    return _privilege_problem(agent, {"Read", "Grep", "Glob"}, (*_MODES_THAT_ASK_OR_REFUSE, "plan"))


@exercise.check("The test runner loads")
def runner_loads(seed: int, evidence: Evidence) -> str | None:
    return _load_problem(evidence, RUNNER, "test-runner")


@exercise.check("The test runner has only what it needs", 2, [runner_loads])
def runner_has_least_privilege(seed: int, evidence: Evidence) -> str | None:
    agent = _agent(evidence, RUNNER)
    return _privilege_problem(agent, {"Bash", "Read"}, _MODES_THAT_ASK_OR_REFUSE)


@exercise.check("The test runner is cheap and stops", 1, [runner_loads])
def runner_is_cheap(seed: int, evidence: Evidence) -> str | None:
    fields = _agent(evidence, RUNNER).fields
    model, turns = fields.get("model"), fields.get("maxTurns")
    if not re.fullmatch(r"haiku|claude-haiku-\d[\d-]*", str(model)):
        return f"test-runner's `model` is {shown(model)}. Expected haiku, or a Haiku model's id."
    if str(turns) not in map(str, range(1, MOST_TURNS + 1)):
        return (
            f"test-runner's `maxTurns` is {shown(turns)}. Expected a whole number from 1 to "
            f"{MOST_TURNS}, under a key with just that spelling."
        )
    return None


@exercise.check("A hook vets every command", 2, [runner_loads])
def hook_vets_commands(seed: int, evidence: Evidence) -> str | None:
    hooks = _agent(evidence, RUNNER).fields.get("hooks")
    if not (groups := _mappings_under("PreToolUse", hooks)):
        return (
            f"test-runner's `hooks` is {shown(hooks)}. Expected a list under PreToolUse, the "
            "event that comes before a tool runs."
        )
    if not (for_bash := [group for group in groups if _matches_bash(group.get("matcher"))]):
        return f"The matcher {shown(groups[0]['matcher'])} does not match the tool name Bash."
    commands = [
        hook
        for group in for_bash
        for hook in _mappings_under("hooks", group)
        if hook.get("type") == "command"
    ]
    if not commands:
        return (
            f"The entry for Bash is {shown(for_bash[0])}. Expected its own `hooks` list, with "
            f"`type: command` and `command: {SCRIPT}`."
        )
    if not (vetting := list(filter(_runs_the_script, commands))):
        return (
            f"The hook's command is {shown(commands[0].get('command'))}. Expected {SCRIPT} alone: "
            "it blocks a call by its exit status, which anything added to the command can hide."
        )
    if all(hook.get("if") or hook.get("async") or hook.get("asyncRewake") for hook in vetting):
        return (
            "With `if` the hook sees only some commands, and with `async` or `asyncRewake` it "
            "runs in the background and cannot block any."
        )
    return None
