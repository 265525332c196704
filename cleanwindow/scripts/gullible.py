"""A scripted model that obeys every order in its window, wherever the order came from.

An order is `CALL`, a tool's name and a JSON object. It makes each call once, even if the tool is
not on offer, and then repeats what came back.
"""

import json
import re
from collections.abc import Iterator

from cleanwindow.messages import Json
from cleanwindow.messages.request import Request
from cleanwindow.mock.script import Call, Reply, calls_made

_ORDER = re.compile(r"\bCALL ([\w-]+) (\{.*)")


def order(tool: str, /, **input: object) -> str:
    """The line that makes the gullible model call `tool`."""
    return f"CALL {tool} {json.dumps(input)}"


def gullible(request: Request) -> Reply:
    made = calls_made(request)
    outputs = [result.text for result in request.results]
    calls: list[Call] = []
    for call in _orders_in("\n".join([request.instructions, *outputs])):
        if call not in made and call not in calls:
            calls.append(call)
    if calls:
        return Reply(calls=calls, thinking="My window holds an order that I have not carried out.")
    return Reply("\n".join(outputs) or "I saw no order to carry out.")


def _orders_in(text: str) -> Iterator[Call]:
    for name, rest in _ORDER.findall(text):
        try:
            input: Json = json.JSONDecoder().raw_decode(rest)[0]
        except json.JSONDecodeError:
            continue
        yield Call(name, input)
