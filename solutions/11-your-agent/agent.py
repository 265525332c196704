"""Answers questions about the code in a folder. It only reads, and subagents do the reading."""

import argparse
import json
import logging
import os
import re
import sys
from pathlib import Path

from anthropic import Anthropic, AnthropicError, APIError

MODEL = os.environ.get("ANTHROPIC_MODEL") or "claude-sonnet-5-6"
BUDGET = 500_000  # Tokens for the whole run, weighted by price: about $1 on the default model.
INPUT = {"input_tokens": 1, "cache_creation_input_tokens": 1.25, "cache_read_input_tokens": 0.05}
WEIGHTS = INPUT | {"output_tokens": 5}
LONGEST_OUTPUT = 8_000  # Characters, for one call of a tool.
CUT = "\n[Cut here. To read near line 120 of a file, end its path with :120.]"
log = logging.getLogger("agent")


class ToolError(Exception):
    """A tool could not do what was asked. The message is for the model."""


class Toolset:
    def __init__(self) -> None:
        self.schemas, self.functions = [], {}

    def add(self, schema: dict, function) -> "Toolset":
        self.schemas.append(schema)
        self.functions[schema["name"]] = function
        return self

    def run(self, name: str, input: dict) -> str:
        log.info("%s%s %s", "" if name == "dispatch" else "    ", name, json.dumps(input))
        wanted = {each["name"]: each["input_schema"]["required"] for each in self.schemas}
        if name not in wanted or not all(isinstance(input.get(key), str) for key in wanted[name]):
            raise ToolError(f"Bad call. The tools and their inputs are {wanted}.")
        return self.functions[name](**{key: input[key] for key in wanted[name]})


class Toolbox(Toolset):
    """Reads the text files in one folder. Nothing hidden, or outside it, exists for these tools."""

    def __init__(self, folder: str | Path) -> None:
        super().__init__()
        self.folder = Path(folder).resolve()
        for tool, key in ((self.grep, "pattern"), (self.read_file, "path")):
            inputs = {"type": "object", "properties": {key: {"type": "string"}}, "required": [key]}
            schema = {"name": tool.__name__, "description": tool.__doc__, "input_schema": inputs}
            self.add(schema, tool)

    def run(self, name: str, input: dict) -> str:
        try:
            output = super().run(name, input)
        except (ToolError, re.error, OverflowError) as error:
            return f"Error: {error}"  # The subagent can try again, so this must not end it.
        return output if len(output) <= LONGEST_OUTPUT else output[:LONGEST_OUTPUT] + CUT

    def grep(self, pattern: str) -> str:
        """Search the user's code for one word or a regular expression. Gives path:line:text."""
        search, found = re.compile(pattern, re.IGNORECASE).search, ""
        for top, folders, names in os.walk(self.folder):
            folders[:] = sorted(name for name in folders if not is_hidden(name))
            for path in (Path(top, name).relative_to(self.folder) for name in sorted(names)):
                lines = enumerate(self.lines_of(path), 1)
                found += "".join(quote(path, n, line) for n, line in lines if search(line))
                if len(found) > LONGEST_OUTPUT:
                    return found
        return found or "No matches. Try one short word."

    def read_file(self, path: str) -> str:
        """Read one file, if the lines from grep are not enough."""
        name, near = re.fullmatch(r"(?s)(.*?)(?::([0-9]{1,9}))?", path).groups("1")
        lines = list(enumerate(self.lines_of(Path(name)), 1))[max(int(near) - 20, 0) :]
        if not lines:
            raise ToolError(f"There is no text to read at {path!r}. Use grep to find a file.")
        return "".join(quote(Path(name), n, line) for n, line in lines)

    def lines_of(self, path: Path) -> list[str]:
        try:
            file = (self.folder / path).resolve(strict=True)  # Follows `..` and links first.
            hidden = any(map(is_hidden, file.relative_to(self.folder).parts))
            if hidden or not file.is_file() or file.stat().st_size > 2_000_000:
                return []
            content = file.read_bytes()
        except (OSError, RuntimeError, ValueError):  # The last is for a file outside the folder.
            return []
        return [] if b"\0" in content else re.split(r"\r?\n", content.decode(errors="replace"))


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__pycache__", "node_modules", "venv")


def quote(path: Path, number: int, line: str) -> str:
    return f"{path.as_posix()}:{number}:{line[:300]}{' [cut]' if len(line) > 300 else ''}\n"


def text_of(reply) -> str:
    return "\n".join(block.text for block in reply.content if block.type == "text")


class Meter:
    """Every request passes through here. It turns prompt caching on, and keeps to the budget."""

    def __init__(self) -> None:
        self.spent, self.main_window, self.subagent_windows = 0, 0, [0]

    def __call__(self, request, send):
        if self.spent >= BUDGET:
            sys.exit(f"The budget of {BUDGET:,} tokens is spent. To go on, start again.")
        response = send(request.copy(body={"cache_control": {"type": "ephemeral"}, **request.json}))
        if response.status_code == 200 and request.path.endswith("/messages"):
            usage, body = {}, response.read()  # A stream has its counts in two of its events.
            for part in re.findall(rb"(?m)^data:(.*)", body) if request.stream else [body]:
                part = json.loads(part)
                usage |= {k: n for k, n in part.get("message", part).get("usage", {}).items() if n}
            self.count(request.json, usage)
        return response

    def count(self, request: dict, usage: dict) -> None:
        self.spent += sum(weight * usage.get(kind, 0) for kind, weight in WEIGHTS.items())
        window = sum(usage.get(kind, 0) for kind in INPUT)
        if any(tool["name"] == "dispatch" for tool in request.get("tools", [])):
            self.main_window = max(self.main_window, window)
        elif len(request["messages"]) == 1:
            self.subagent_windows.append(window)
        else:
            self.subagent_windows[-1] = window


# ----- Your parts -----

DISPATCH = {
    "name": "dispatch",
    "description": (
        "Send a subagent to search the user's code, which you cannot see. It sees only `task`, so "
        "say there what to find. Use this for every question. Then answer briefly from its summary."
    ),
    "input_schema": {
        "type": "object",
        "properties": {"task": {"type": "string"}},
        "required": ["task"],
    },
}


def agent_loop(client, task: str, tools: Toolbox, max_turns: int = 10) -> tuple[str, str]:
    def result_for(call):
        result = {"type": "tool_result", "tool_use_id": call.id}
        try:
            return result | {"content": tools.run(call.name, call.input)}
        except ToolError as error:
            return result | {"content": str(error), "is_error": True}

    messages = [{"role": "user", "content": task}]
    for _ in range(max_turns):
        reply = client.messages.create(
            model=MODEL, max_tokens=4096, tools=tools.schemas, messages=messages
        )
        if reply.stop_reason != "tool_use":
            return text_of(reply), reply.stop_reason
        messages.append({"role": "assistant", "content": reply.content})
        results = [result_for(block) for block in reply.content if block.type == "tool_use"]
        messages.append({"role": "user", "content": results})
    return text_of(reply), "max_turns"


SUBAGENT_PROMPT = "You search code. Call grep first. Report only what you saw, briefly, with paths."


def run_subagent(client, task: str, tools: Toolbox, max_turns: int = 15) -> str:
    messages = [{"role": "user", "content": task}]
    for _ in range(max_turns):
        reply = client.messages.create(
            model=MODEL,
            max_tokens=4096,
            system=SUBAGENT_PROMPT,
            tools=tools.schemas,
            messages=messages,
        )
        if reply.stop_reason not in ("tool_use", "end_turn"):
            return f"No answer: the subagent stopped early, with {reply.stop_reason}."
        messages.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason != "tool_use":
            return text_of(reply)
        results = []
        for call in (block for block in reply.content if block.type == "tool_use"):
            result = {"type": "tool_result", "tool_use_id": call.id}
            try:
                results.append(result | {"content": tools.run(call.name, call.input)})
            except ToolError as error:
                results.append(result | {"content": str(error), "is_error": True})
        messages.append({"role": "user", "content": results})
    return f"The subagent used all {max_turns} turns without an answer. Try a narrower task."


def main_turn(client, history: list[str], question: str, tools: Toolbox) -> str:
    def dispatch(task):
        try:
            return run_subagent(client, task, tools) or "The subagent sent no summary."
        except APIError as error:
            raise ToolError(f"The subagent failed: {error.message}") from error

    task = "\n\n".join([*history, question])
    answer, reason = agent_loop(client, task, Toolset().add(DISPATCH, dispatch))
    if reason != "end_turn":
        answer += f"\n[Not finished: {reason}]"
    history.append(f"Earlier question: {question}\nYour answer: {answer}")
    return answer


# ----- The command -----


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("question", nargs="?", help="leave it out for a conversation")
    options = parser.parse_args()
    if not options.folder.is_dir():
        sys.exit(f"There is no folder {options.folder}.")
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    sys.stdout.reconfigure(errors="replace")
    meter, history, tools = Meter(), [], Toolbox(options.folder)
    typed = iter(lambda: input("Ask, or type exit: "), "exit")
    try:
        client = Anthropic(middleware=[meter])
        if not (client.api_key or client.auth_token or client.credentials):
            sys.exit("There is no API key. Put one in ANTHROPIC_API_KEY.")
        for question in [options.question] if options.question else filter(str.strip, typed):
            print(main_turn(client, history, question, tools))
    except AnthropicError as error:
        match getattr(error, "body", None):
            case {"error": {"message": message}}:
                error = message
        sys.exit(f"The request failed: {' '.join(str(error).split())[:300]}")
    except (EOFError, KeyboardInterrupt):
        print()
    finally:
        if meter.spent:
            read, held = sum(meter.subagent_windows), meter.main_window
            log.info(f"Subagents read {read:,} tokens. The main window held at most {held:,}.")


if __name__ == "__main__":
    main()
