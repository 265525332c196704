"""Where live requests go, and with which key. Nothing else ever holds the key."""

import json
import os
import re
from ipaddress import ip_address, ip_network
from typing import Any

import httpx2

from cleanwindow.live.errors import LiveError

ANTHROPIC_URL = "https://api.anthropic.com"
API_VERSION = "2026-10-21"

# A shorter key is a placeholder such as "none", and hiding it would mangle ordinary text.
_SHORTEST_SECRET = 8

# Not `is_private` of ipaddress, which also holds for tunnels to the internet, such as 2002::/16.
_THIS_COMPUTER = ("127.0.0.0/8", "0.0.0.0", "::1")
_PRIVATE_NETWORKS = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
_PRIVATE_NAMES = (".localhost", ".local", ".internal", ".home.arpa")


class Server:
    def __init__(self, base_url: str | None, api_key: str | None) -> None:
        gateway = os.environ.get("ANTHROPIC_BASE_URL", "").rstrip("/")
        if base_url is None and gateway not in ("", ANTHROPIC_URL):
            raise LiveError(
                "ANTHROPIC_BASE_URL is set, and live mode does not follow it. Choose with "
                f'base_url="{ANTHROPIC_URL}", or with that server\'s base_url and api_key.'
            )
        self.url = _checked(ANTHROPIC_URL if base_url is None else base_url)
        environment_key = os.environ.get("ANTHROPIC_API_KEY", "").strip()
        if api_key is None and self.url == ANTHROPIC_URL:
            api_key = environment_key
        self._key = (api_key or "").strip()
        if not self._key and self.url == ANTHROPIC_URL:
            raise LiveError(
                "Live mode needs a key: set ANTHROPIC_API_KEY before you start JupyterLab, or "
                "pass api_key=getpass.getpass()."
            )
        if not re.fullmatch(r"[!-~]*", self._key):
            raise LiveError("The key holds a space or a character that no key has. Copy it again.")
        secrets = {self._key, environment_key, os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip()}
        self._secrets = [
            spelling.encode()
            for secret in sorted(secrets, key=len, reverse=True)
            if len(secret) >= _SHORTEST_SECRET
            for spelling in (json.dumps(secret)[1:-1], secret)
        ]

    @property
    def headers(self) -> dict[str, str]:
        """All that is sent. The SDK's own headers may hold anything from the environment."""
        headers = {"anthropic-version": API_VERSION}
        return headers | ({"authorization": f"Bearer {self._key}"} if self._key else {})

    def may_bill_for(self, model: str) -> bool:
        """True of any public server, and of a private gateway that is asked for a Claude model."""
        url = httpx2.URL(self.url)
        return not _is_private(url.host) or (url.scheme == "https" and "claude" in model.lower())

    def redact(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"[key]")
        return data

    def redact_json(self, value: Any) -> Any:
        return json.loads(self.redact(json.dumps(value).encode()))


def _is_private(host: str) -> bool:
    """Whether the host, as it is written, can only be this computer or on a private network."""
    try:
        address = ip_address(host)
    except ValueError:
        return f".{host}".removesuffix(".").endswith(_PRIVATE_NAMES)
    return any(address in ip_network(each) for each in (*_THIS_COMPUTER, *_PRIVATE_NETWORKS))


def _checked(base_url: str) -> str:
    try:
        url = httpx2.URL(base_url.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise LiveError(
            "base_url must look like http://localhost:8080, with no password or query in it."
        )
    # Read again, since a default port is dropped only once the scheme is in lower case.
    return str(httpx2.URL(str(url))).rstrip("/")
