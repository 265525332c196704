"""Real SDK clients whose HTTP transport leads to a ledger."""

from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakKeyDictionary

import httpx2
from anthropic import Anthropic, AsyncAnthropic

from cleanwindow.errors import BadArgument
from cleanwindow.ledger import Ledger
from cleanwindow.messages import Json
from cleanwindow.mock.api import MOCK_URL, MockAPI
from cleanwindow.mock.script import Script
from cleanwindow.recorded.api import REPLIES, RecordedAPI, read_replies
from cleanwindow.scripts.explorer import explorer

# Live mode is imported where it is used, so that nothing in it can stop the offline course.
if TYPE_CHECKING:
    from cleanwindow.live.api import LiveAPI

API: TypeAlias = "MockAPI | RecordedAPI | LiveAPI"

_apis: "WeakKeyDictionary[httpx2.Client | httpx2.AsyncClient, API]" = WeakKeyDictionary()


class _Connected:
    """`with_options` builds its copy on the same HTTP client, so the copy finds the same API."""

    def __init__(self, *, http_client: httpx2.Client | httpx2.AsyncClient, **settings: Any) -> None:
        super().__init__(http_client=http_client, **settings)  # type: ignore[call-arg]
        self.api = _apis.get(http_client)


class Client(_Connected, Anthropic):
    """The SDK's client, with `api`: what answers its requests and keeps their ledger."""


class AsyncClient(_Connected, AsyncAnthropic):
    """The same, for asyncio."""


def connect(
    *,
    script: Script | None = None,
    window: int | None = None,
    recorded: bool = False,
    live: bool = False,
    base_url: str | None = None,
    model: str | None = None,
    api_key: str | None = None,
) -> Anthropic:
    """A client with an empty ledger.

    It is mocked: `script` answers it, and `window` shrinks the context window. With
    `recorded=True` it replays a real model's replies to the lessons' experiments. With `live=True`
    it calls the Claude API, or the server at `base_url`, under the kernel's spending cap. `model`
    then takes the place of MODEL, CHEAP_MODEL and STRONG_MODEL in its requests.
    """
    if recorded:
        if live or (script, window, base_url, model, api_key) != (None,) * 5:
            raise BadArgument("recorded=True takes no other argument. Remove it to use the others.")
        return client_for(RecordedAPI(read_replies(REPLIES)))
    if live is False and (base_url, model, api_key) == (None, None, None):
        return client_for(MockAPI(explorer if script is None else script, window=window))

    from cleanwindow.live.api import LiveAPI
    from cleanwindow.live.errors import LiveError
    from cleanwindow.live.server import Server

    if not isinstance(live, bool):
        raise LiveError("live must be True or False.")
    if not live:
        raise LiveError("base_url, model and api_key are for a real server. Add live=True.")
    if (script, window) != (None, None):
        raise LiveError("script and window belong to the mocked model, so this cannot be live.")
    return client_for(LiveAPI(Server(base_url, api_key), model))


def connect_async(**options: Any) -> AsyncAnthropic:
    """As `connect`, and with the same arguments, for asyncio."""
    return async_client_for(api_of(connect(**options)))


def client_for(api: API) -> Anthropic:
    transport: httpx2.BaseTransport
    if isinstance(api, MockAPI | RecordedAPI):
        transport = httpx2.MockTransport(api.handle)
    else:
        from cleanwindow.live.transport import LiveTransport

        transport = LiveTransport(api)
    return Client(**_settings(api, httpx2.Client(transport=transport, trust_env=False)))


def async_client_for(api: API) -> AsyncAnthropic:
    transport: httpx2.AsyncBaseTransport
    if isinstance(api, MockAPI | RecordedAPI):
        transport = httpx2.MockTransport(api.handle_async)
    else:
        from cleanwindow.live.transport import AsyncLiveTransport

        transport = AsyncLiveTransport(api)
    return AsyncClient(**_settings(api, httpx2.AsyncClient(transport=transport, trust_env=False)))


def _settings(api: API, http_client: httpx2.Client | httpx2.AsyncClient) -> Json:
    """Whatever is left out here, the SDK would look for in the environment.

    A live transport adds the real key itself, so no copy of the client can spend past the cap.
    """
    _apis[http_client] = api
    return {
        "http_client": http_client,
        "base_url": MOCK_URL if isinstance(api, MockAPI | RecordedAPI) else api.server.url,
        "api_key": "placeholder",
        "webhook_key": "placeholder",
        "open_telemetry": False,
    }


def api_of(client: Anthropic | AsyncAnthropic) -> API:
    if not isinstance(client, _Connected) or client.api is None:
        raise ValueError("Only a client made by connect() has a ledger.")
    return client.api


def ledger_of(client: Anthropic | AsyncAnthropic) -> Ledger:
    """Every request that a client from `connect` has made, with its reply."""
    return api_of(client).ledger
