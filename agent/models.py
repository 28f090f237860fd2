"""What is known of each model: the Models API's word where it is cached, else the table below."""

import contextlib
import re
import time
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from agent.paths import cache_dir
from agent.setup.files import digest, write_private
from agent.setup.schema import Effort
from compaction.prices import Prices

EFFORTS: tuple[Effort, ...] = get_args(Effort)
_FRESH_SECONDS = 86_400


class Model(Struct, frozen=True):
    """The defaults are for a model that nothing is known of. A smaller window is learnt from its first refusal."""

    prices: Prices | None = None
    window: int = 200_000
    max_output: int = 32_000
    thinking: Literal["adaptive", "enabled"] | None = None
    binds_thinking: bool = True
    name: str = ""


def _current(prices: Prices, binds_thinking: bool = True) -> Model:
    return Model(prices, 1_000_000, 128_000, "adaptive", binds_thinking)


_TABLE = {
    "claude-opus-5-6": _current(Prices(4, 20, 0.20)),
    "claude-sonnet-5-6": _current(Prices(2, 10, 0.10)),
    "claude-fable-5-2": _current(Prices(8, 40, 0.20)),
    "claude-opus-5-5": _current(Prices(4, 20, 0.20)),
    "claude-sonnet-5-5": _current(Prices(2, 10, 0.10)),
    "claude-haiku-5-5": _current(Prices(0.10, 0.50, 0.01, long_prompt=100_000)),
    "claude-fable-5-1": _current(Prices(10, 50, 0.25)),
    "claude-fable-5": _current(Prices(10, 50, 1), binds_thinking=False),
    "claude-opus-5": _current(Prices(5, 25, 0.50), binds_thinking=False),
    "claude-sonnet-5": _current(Prices(2, 10, 0.20), binds_thinking=False),
    "claude-opus-4-8": _current(Prices(5, 25, 0.50), binds_thinking=False),
    "claude-opus-4-7": _current(Prices(5, 25, 0.50), binds_thinking=False),
    "claude-opus-4-6": _current(Prices(5, 25, 0.50), binds_thinking=False),
    "claude-sonnet-4-6": _current(Prices(3, 15, 0.30), binds_thinking=False),
    "claude-opus-4-5": Model(Prices(5, 25, 0.50), 200_000, 64_000, "enabled", binds_thinking=False),
    "claude-haiku-4-5": Model(Prices(1, 5, 0.10), 200_000, 64_000, "enabled", binds_thinking=False),
}
KNOWN_MODELS = tuple(_TABLE)
# It finds the name inside a cloud's or a gateway's id, and before a date.
_FAMILY = re.compile(r"claude-[a-z]+-\d+(?:-\d{1,2}(?!\d))?")


def full_name(name: str) -> str:
    """`opus`, `sonnet` and `haiku` stand for the newest of each."""
    return next((known for known in _TABLE if known.split("-")[1] == name), name)


_Count = Annotated[int, Meta(ge=0)]


class _Support(Struct):
    supported: bool = False


class _Thinking(Struct):
    types: dict[str, _Support | None] | None = None


class _Capabilities(Struct):
    thinking: _Thinking | None = None


class _Described(Struct):
    """The part of the Models API's answer that we use. Any of it may be null."""

    max_input_tokens: _Count | None = None
    max_tokens: _Count | None = None
    capabilities: _Capabilities | None = None
    fetched: float = field(default_factory=time.time)


class Catalogue:
    def __init__(self, server: str) -> None:
        self._server = server
        self._models: dict[str, Model] = {}
        self._stale: set[str] = set()

    def model(self, name: str) -> Model:
        if name not in self._models:
            try:
                described = msgspec.json.decode(self._file(name).read_bytes(), type=_Described)
            except (OSError, msgspec.DecodeError):
                described = _Described(fetched=0)
            if time.time() - described.fetched > _FRESH_SECONDS:
                self._stale.add(name)
            self._models[name] = _combine(name, described)
        return self._models[name]

    def take_stale(self, name: str) -> bool:
        """True once, if the server should be asked about this model."""
        self.model(name)
        stale = name in self._stale
        self._stale.discard(name)
        return stale

    def learn(self, name: str, answer: Any) -> None:
        """An answer of no use is cached too, so that a server with no Models API is not asked at every start."""
        try:
            described = msgspec.convert(answer, _Described)
        except msgspec.ValidationError:
            described = _Described()
        self._models[name] = _combine(name, described)
        with contextlib.suppress(OSError):
            write_private(self._file(name), msgspec.json.encode(described))

    def _file(self, name: str) -> Path:
        return cache_dir() / "models" / f"{digest(f'{self._server} {name}')}.json"


def _combine(name: str, described: _Described) -> Model:
    family = _FAMILY.search(name)
    model = _TABLE.get(family[0], Model()) if family else Model()
    thinking = described.capabilities and described.capabilities.thinking
    if thinking and thinking.types:
        offered = {kind for kind, support in thinking.types.items() if support and support.supported}
        model = replace(
            model, thinking=next((kind for kind in ("adaptive", "enabled") if kind in offered), None)
        )
    return replace(
        model,
        name=name,
        window=described.max_input_tokens or model.window,
        max_output=described.max_tokens or model.max_output,
    )
