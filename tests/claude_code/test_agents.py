import pytest
from hypothesis import given
from hypothesis import strategies as st

from cleanwindow.claude_code import parse_agent, read_agent
from cleanwindow.claude_code.agents import LARGEST_FILE

FILE = (
    "---\nname: café\ndescription: Use when: asked\ntools: Read, Grep\n---\nLook.\n\n---\nReport.\n"
)


def with_fields(lines):
    return parse_agent(f"---\nname: a\ndescription: b\n{lines}\n---\nPrompt.")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_alike_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "a.md").write_text(FILE, encoding=encoding, newline=newline)
    agent = read_agent(tmp_path / "a.md")
    assert (agent.name, agent.description) == ("café", "Use when: asked")
    assert (agent.tools, agent.problems, agent.warnings) == (["Read", "Grep"], [], [])
    assert agent.prompt == "Look.\n\n---\nReport."


@pytest.mark.parametrize(
    "description",
    [r'Example: user: "hi"\n<b>C:\dir</b>', "[beta] reviews", '"Quoted" start', "@all 🙂", "Ends:"],
)
def test_a_description_on_one_line_need_not_be_yaml(description):
    agent = parse_agent(f"---\nname: a\ndescription: {description}\ntools: [Read, Grep]\n---\n")
    assert (agent.description, agent.tools, agent.problems) == (description, ["Read", "Grep"], [])


@pytest.mark.parametrize(
    ("lines", "tools"),
    [
        ("", None),
        ("tools: *", None),
        ('tools: ["*"]', None),
        ("tools: []", []),
        ("tools:\n  - Read\n  - Grep", ["Read", "Grep"]),
        ("tools: Read Grep,", ["Read", "Grep"]),
        ("tools: Agent(a, b), Read", ["Agent(a, b)", "Read"]),
        ("tools: [Agent(a, b), Read]", ["Agent(a, b)", "Read"]),
        ("tools: Read, Bash\ndisallowedTools: Bash", ["Read"]),
        ("tools: Read, Bash(ls *)\ndisallowedTools: [Bash(git push *)]", ["Read"]),
        ("tools: Read, Agent(a, b)\ndisallowedTools: Task", ["Read"]),
        ("tools: mcp__db__get, mcp__dbx__get\ndisallowedTools: mcp__db", ["mcp__dbx__get"]),
        ("tools: Read, mcp__db__*\ndisallowedTools: mcp__*", ["Read"]),
        ("tools: Grep, Read\nmemory: project", ["Grep", "Read", "Write", "Edit"]),
    ],
)
def test_tools_are_those_that_the_agent_ends_up_with(lines, tools):
    agent = with_fields(lines)
    assert (agent.tools, agent.problems) == (tools, [])


@pytest.mark.parametrize(
    ("lines", "tools"),
    [
        ("", "every tool of the main agent"),
        ("disallowedTools: Write, Bash(rm *)", "every tool of the main agent, except Write, Bash"),
        ("disallowedTools: '*'", "none"),
        ("tools: []", "none"),
        ("tools: Bash(ls *), Bash(cat *), Read\ndisallowedTools: Write", "Bash, Read"),
        ("tools: mcp__db\ndisallowedTools: mcp__db__drop", "mcp__db, except mcp__db__drop"),
    ],
)
def test_an_agent_prints_its_tools_in_words(lines, tools):
    assert f"Tools: {tools}" in str(with_fields(lines)).splitlines()


def test_a_file_that_does_not_load_prints_why_and_no_tools():
    assert str(parse_agent("---\nname: a\n---\n")).splitlines() == [
        "Claude Code would not load this file.",
        "Problem: `description` is required, and is missing or empty.",
    ]


def test_a_documented_field_gets_no_warning():
    assert with_fields("autoCompactWindow: 100000").warnings == []


def test_can_use_follows_inheritance_denial_and_servers():
    inheriting = with_fields("disallowedTools: Write")
    assert inheriting.tools is None
    assert inheriting.can_use("Bash") and not inheriting.can_use("Write")
    server = with_fields("tools: mcp__db\ndisallowedTools: mcp__db__drop")
    assert server.can_use("mcp__db__get")
    assert not server.can_use("mcp__db__drop") and not server.can_use("Read")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "first line"),
        (b"\n---\nname: a\ndescription: b\n---\n", "first line"),
        (b"---\nname: a\n", "never closed"),
        (b"---\n- a\n---\n", "key: value"),
        (b"---\nname: a\n---\n", "`description` is required"),
        (b"---\nname: [a]\ndescription: b\n---\n", "`name` must be text"),
        (b"---\nname: a:b\ndescription: b\n---\n", "colon"),
        (b"---\nname: a\ndescription: b\ntools: {Read: true}\n---\n", "`tools` must be"),
        (b"---\nname: a\ndescription: One\nand two\nmodel: haiku\n---\n", "not YAML at line 4"),
        (b"---\nname: a\x00\n\x00---\n---\n", "not YAML"),
        (FILE.encode("utf-16"), "not UTF-8"),
        pytest.param(b"x" * (LARGEST_FILE + 1), "over 500,000 bytes", id="large"),
    ],
)
def test_a_file_that_does_not_load_names_the_cause(tmp_path, content, cause):
    (tmp_path / "a.md").write_bytes(content)
    agent = read_agent(tmp_path / "a.md")
    assert cause in agent.problems[0]
    assert not agent.can_use("Read")


@pytest.mark.parametrize(
    ("lines", "says"),
    [
        ("allowed-tools: Read", "Did you mean `tools`?"),
        ("max_turns: 3", "Did you mean `maxTurns`?"),
        ("futureField: 3", "A newer version may have added it."),
        ("tools: read", "case-sensitive"),
        ("tools: Bash(git diff *)", "gets all of Bash"),
        ("tools:", "grants every tool"),
        ("permissionMode: [readOnly]", "should be one of"),
    ],
)
def test_what_loads_but_misleads_is_a_warning(lines, says):
    agent = with_fields(lines)
    assert agent.problems == []
    assert says in agent.warnings[0]


@given(
    st.sampled_from(["name", "tools", "disallowedTools", "memory", "permissionMode", "1"]),
    st.lists(
        st.sampled_from([*"[]{}()*&!:,\"' \n-a", "2026-13-45", "!!int ", "!!bool ", "!!timestamp "])
    ),
)
def test_no_content_raises(key, pieces):
    agent = with_fields(f"{key}: {''.join(pieces)}")
    assert agent.problems or agent.name
