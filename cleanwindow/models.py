"""Every model id the course uses, with what each model allows and what it costs."""

import re
from dataclasses import astuple, dataclass, replace

MODEL = "claude-sonnet-5-6"
CHEAP_MODEL = "claude-haiku-5-5"
STRONG_MODEL = "claude-opus-5-6"

PRICES_AS_OF = "2026-12-31"


@dataclass(frozen=True)
class Prices:
    """Dollars per million tokens."""

    input: float
    output: float
    cache_read: float

    @property
    def cache_write(self) -> float:
        return self.input * 1.25

    @property
    def cache_write_1h(self) -> float:
        return self.input * 2


@dataclass(frozen=True)
class Model:
    prices: Prices | None = None
    window: int = 1_000_000
    max_output: int | None = None
    smallest_cached_prefix: int = 512
    thinks: bool = True
    refused_thinking: tuple[str, ...] = ()
    """The types of `thinking` that the model is known to reject."""
    allows_sampling: bool = True
    allows_prefill: bool = False
    allows_forced_tool: bool = True
    binds_thinking: bool = False
    """Whether a thinking block is valid only after the exact prefix that produced it."""
    long_prompt: tuple[int, float] | None = None
    """Above this many input tokens, every price is multiplied by this factor."""

    def prices_at(self, input_tokens: int) -> Prices | None:
        if self.prices and self.long_prompt and input_tokens > self.long_prompt[0]:
            return Prices(*(price * self.long_prompt[1] for price in astuple(self.prices)))
        return self.prices


_GENERATION_5 = Model(max_output=128_000, refused_thinking=("enabled",), allows_sampling=False)
_SONNET = replace(
    _GENERATION_5,
    prices=Prices(2, 10, 0.10),
    refused_thinking=("enabled", "disabled", "between_tools"),
    allows_forced_tool=False,
    binds_thinking=True,
)
_OPUS = replace(_SONNET, prices=Prices(4, 20, 0.20))

MODELS = {
    "claude-haiku-4-5": Model(
        Prices(1, 5, 0.10),
        window=200_000,
        max_output=64_000,
        smallest_cached_prefix=4096,
        thinks=False,
        refused_thinking=("adaptive",),
        allows_prefill=True,
    ),
    CHEAP_MODEL: replace(
        _GENERATION_5,
        prices=Prices(0.10, 0.50, 0.01),
        binds_thinking=True,
        long_prompt=(100_000, 5),
    ),
    "claude-sonnet-5": replace(
        _GENERATION_5, prices=Prices(2, 10, 0.20), smallest_cached_prefix=1024
    ),
    "claude-sonnet-5-5": replace(_SONNET, refused_thinking=("enabled", "disabled")),
    MODEL: _SONNET,
    "claude-opus-5-5": _OPUS,
    STRONG_MODEL: _OPUS,
}

_DATE = re.compile(r"-[0-9]{8}\Z")
_VERSION = re.compile(r"claude-[a-z]+-([0-9]+)(?:-([0-9]+))?")
_FIRST_WITHOUT_PREFILL = (4, 6)


def model_named(name: str) -> Model:
    """A model outside the table has no price, and only its version number can forbid it a thing."""
    undated = _DATE.sub("", name)
    if undated in MODELS:
        return MODELS[undated]
    numbered = _VERSION.fullmatch(undated)
    version = tuple(map(int, numbered.groups("0"))) if numbered else ()
    return Model(allows_prefill=version < _FIRST_WITHOUT_PREFILL)
