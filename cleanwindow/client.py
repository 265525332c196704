"""Real SDK clients whose HTTP transport leads to a ledger."""

import sys
from typing import TYPE_CHECKING, TypeAlias
from uuid import uuid4
from weakref import WeakValueDictionary

import httpx2
from anthropic import Anthropic, AsyncAnthropic

from cleanwindow.ledger import Ledger
from cleanwindow.messages import Json
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Script
from cleanwindow.models import MODEL
from cleanwindow.recorded.api import REPLIES, RecordedAPI, read_replies
from cleanwindow.scripts.explorer import explorer

# Live mode is imported where it is used, so that nothing in it can stop the offline course.
if TYPE_CHECKING:
    from cleanwindow.live.api import LiveAPI

API: TypeAlias = "MockAPI | RecordedAPI | LiveAPI"

# A client carries its tag as `webhook_key`: a public setting that is never sent, and that the
# copies made by `with_options` inherit.
_apis_by_tag: "WeakValueDictionary[str | None, API]" = WeakValueDictionary()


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
    return client_for(_api_for(script, window, recorded, live, base_url, model, api_key))


def connect_async(
    *,
    script: Script | None = None,
    window: int | None = None,
    recorded: bool = False,
    live: bool = False,
    base_url: str | None = None,
    model: str | None = None,
    api_key: str | None = None,
) -> AsyncAnthropic:
    """As `connect`, for asyncio."""
    return async_client_for(_api_for(script, window, recorded, live, base_url, model, api_key))


def _api_for(
    script: Script | None,
    window: int | None,
    recorded: bool,
    live: bool,
    base_url: str | None,
    model: str | None,
    api_key: str | None,
) -> API:
    if recorded:
        if live or (script, window, base_url, model, api_key) != (None,) * 5:
            raise ValueError("recorded=True takes no other argument. Remove it to use the others.")
        return RecordedAPI(read_replies(REPLIES))
    if live is False and (base_url, model, api_key) == (None, None, None):
        return MockAPI(explorer if script is None else script, window=window)

    from cleanwindow.live.api import LiveAPI
    from cleanwindow.live.errors import NOT_IN_THE_BROWSER, LiveError
    from cleanwindow.live.server import Server

    if sys.platform == "emscripten":
        raise LiveError(NOT_IN_THE_BROWSER)
    if not isinstance(live, bool):
        raise LiveError("live must be True or False.")
    if not live:
        raise LiveError("base_url, model and api_key are for a real server. Add live=True.")
    if (script, window) != (None, None):
        raise LiveError("script and window belong to the mocked model, so this cannot be live.")
    return LiveAPI(Server(base_url, api_key), model)


def client_for(api: API) -> Anthropic:
    transport: httpx2.BaseTransport
    if isinstance(api, MockAPI | RecordedAPI):
        transport = httpx2.MockTransport(api.handle)
    else:
        from cleanwindow.live.transport import LiveTransport

        transport = LiveTransport(api)
    http_client = httpx2.Client(transport=transport, trust_env=False)
    return Anthropic(http_client=http_client, **_settings(api))


def async_client_for(api: API) -> AsyncAnthropic:
    transport: httpx2.AsyncBaseTransport
    if isinstance(api, MockAPI | RecordedAPI):
        transport = httpx2.MockTransport(api.handle_async)
    else:
        from cleanwindow.live.transport import AsyncLiveTransport

        transport = AsyncLiveTransport(api)
    http_client = httpx2.AsyncClient(transport=transport, trust_env=False)
    return AsyncAnthropic(http_client=http_client, **_settings(api))


def _settings(api: API) -> Json:
    """Whatever is left out here, the SDK would look for in the environment.

    A live transport adds the real key itself, so no copy of the client can spend past the cap.
    """
    tag = uuid4().hex
    _apis_by_tag[tag] = api
    url = "http://mock.invalid" if isinstance(api, MockAPI | RecordedAPI) else api.server.url
    return {
        "api_key": "placeholder",
        "base_url": url,
        "webhook_key": tag,
        "open_telemetry": False,
    }


def ledger_of(client: Anthropic | AsyncAnthropic) -> Ledger:
    """Every request that a client from `connect` has made, with its reply."""
    if client.webhook_key not in _apis_by_tag:
        raise ValueError("Only a client made by connect() has a ledger.")
    return _apis_by_tag[client.webhook_key].ledger


def is_live(client: Anthropic | AsyncAnthropic) -> bool:
    """Whether the client came from `connect(live=True)`."""
    return not isinstance(_apis_by_tag.get(client.webhook_key), MockAPI | RecordedAPI | None)


def real_model_of(client: Anthropic) -> str | None:
    """The model that answers a request for MODEL, or None if a script does."""
    api = _apis_by_tag.get(client.webhook_key)
    return None if isinstance(api, MockAPI | None) else api.model or MODEL
