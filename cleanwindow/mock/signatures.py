"""Signatures of thinking blocks: a digest of the text, then one of the prompt before it."""

import hashlib

from cleanwindow.messages import Json
from cleanwindow.mock.rejection import Rejection


def thinking_block(thinking: str, prefix: str = "") -> Json:
    """A signed block. With no `prefix` fingerprint it is valid anywhere in any history."""
    return {"type": "thinking", "thinking": thinking, "signature": _digest(thinking) + prefix}


def check_signature(block: Json, prefix: str | None) -> None:
    """`prefix` is the fingerprint of what precedes the block, or None if the model ignores it."""
    digest = _digest(block["thinking"])
    if not block["signature"].startswith(digest):
        raise Rejection("thinking-edited", "A thinking block does not match its signature.")
    if prefix is not None and block["signature"] not in (digest, digest + prefix):
        raise Rejection(
            "thinking-stale",
            "A thinking block was sent back after system, tools or an earlier message changed.",
        )


def _digest(thinking: str) -> str:
    return hashlib.sha256(thinking.encode(errors="replace")).hexdigest()[:16]
