"""Stand-ins for a real model, whose answers to an experiment are known in advance."""

import json

import httpx2

from cleanwindow.messages import text_of
from support.loopback import message

TOO_LONG = {
    "llama.cpp": "request (9000 tokens) exceeds the available context size (8192 tokens)",
    "Claude": "prompt is too long: 1000001 tokens > 1000000 maximum",
}


def replying(write, *, characters=10**9, error=TOO_LONG["llama.cpp"], stop_reason="end_turn"):
    """A server's answer. `write` turns a prompt into a reply, if it has at most `characters`."""

    def answer(request):
        prompt = text_of(json.loads(request.content)["messages"][0])
        if len(prompt) > characters:
            return httpx2.Response(400, json={"error": {"message": error}})
        text = write(prompt)
        usage = {"input_tokens": len(prompt) // 4, "output_tokens": len(text) // 4}
        return httpx2.Response(200, json=message(usage, text) | {"stop_reason": stop_reason})

    return answer
