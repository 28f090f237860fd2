"""The only place that touches the SDK. One call here is one attempt: retries are ours, so that they can be seen."""

import asyncio
import json
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from agent.events import Streamed
from agent.failures import Failure, classify
from agent.hygiene import cleaned
from agent.models import Catalogue
from agent.setup.schema import Settings
from agent.stream import Completion
from agent.wire import Json

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic, AsyncAnthropicBedrock, AsyncAnthropicVertex

    Sdk = AsyncAnthropic | AsyncAnthropicBedrock | AsyncAnthropicVertex

NO_KEY = (
    "No API key is set. Export ANTHROPIC_API_KEY, or set ANTHROPIC_BASE_URL to a local server, which needs none. "
    "`foldline demo` runs without either."
)
CONNECT_SECONDS = 10
_DESCRIBE_SECONDS = 5


class Client:
    def __init__(self, settings: Settings) -> None:
        self._provider, self._base_url = settings.provider, settings.base_url
        self._key = os.environ.get("ANTHROPIC_API_KEY", "").strip()
        self._token = os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip()
        self.server = settings.base_url or settings.provider
        self.catalogue = Catalogue(self.server)

    @property
    def lacks_key(self) -> bool:
        return self._provider == "anthropic" and not (self._key or self._token or self._base_url)

    async def load(self) -> "Sdk":
        """The SDK takes most of a second to import, so that is done once, on a thread."""
        return await asyncio.shield(self._loading)

    async def describe(self, model: str) -> None:
        """Asks the Models API. Whatever goes wrong, the built-in table still answers."""
        if self._provider != "anthropic" or self.lacks_key:
            return
        sdk = await self.load()
        import anthropic

        try:
            path = f"/v1/models/{quote(model, safe='')}"
            answer = await sdk.get(path, cast_to=object, options={"timeout": _DESCRIBE_SECONDS})
        except anthropic.NotFoundError:
            answer = None
        except (anthropic.AnthropicError, ValueError):
            return
        self.catalogue.learn(model, answer)

    async def stream(
        self,
        body: Json,
        betas: Sequence[str],
        silence: float,
        completion: Completion,
        show: Callable[[Streamed], None],
    ) -> None:
        """Fills `completion`, or raises Failure. `silence` is how long the server may send nothing."""
        if self.lacks_key:
            raise Failure("final", NO_KEY)
        sdk = await self.load()
        import anthropic
        import httpx2

        content = msgspec.json.encode(body | {"stream": True})
        # The clouds' clients rewrite the body, so they need it as data. Ours can skip the SDK's slower encoder.
        payload: Json = (
            {"content": content} if self._provider == "anthropic" else {"body": json.loads(content)}
        )
        try:
            stream = await sdk.post(
                "/v1/messages",
                cast_to=object,
                options={
                    "headers": {"anthropic-beta": ",".join(betas)} if betas else {},
                    "timeout": httpx2.Timeout(silence, connect=CONNECT_SECONDS),
                },
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
                **payload,
            )
            async with stream:
                async for sent in stream.raw_events(stream.response):
                    _take(sent.data, body["model"], completion, show)
        except anthropic.APIStatusError as error:
            raise _refusal(error.status_code, error.body, body["model"], error.response.headers) from None
        except (anthropic.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, anthropic.APIError) else error
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.LocalProtocolError):
                raise Failure("unreachable", cleaned(f"Cannot reach {sdk.base_url.host}: {cause}")) from None
            if not completion.stop_reason:
                stalled = isinstance(cause, httpx2.TimeoutException)
                raise Failure(
                    "passing", "The server went silent" if stalled else "The connection dropped"
                ) from None
        except ImportError as error:
            extra = f"foldline[{self._provider}]"
            raise Failure("final", f"This provider needs the extra {extra}: {error}") from None
        if not completion.stop_reason:
            raise Failure("passing", "The reply ended early")

    async def close(self) -> None:
        if "_loading" in self.__dict__ and self._loading.done() and not self._loading.exception():
            await self._loading.result().close()

    @cached_property
    def _loading(self) -> "asyncio.Future[Sdk]":
        return asyncio.ensure_future(asyncio.to_thread(self._build))

    def _build(self) -> "Sdk":
        import anthropic

        common: Json = {"base_url": self._base_url, "max_retries": 0}
        try:
            if self._provider == "bedrock":
                return anthropic.AsyncAnthropicBedrock(**common)
            if self._provider == "vertex":
                return anthropic.AsyncAnthropicVertex(**common)
        except (ValueError, anthropic.AnthropicError) as error:
            raise Failure("final", f"{self._provider} is not set up: {error}") from None
        if not (self._key + self._token).isascii():
            raise Failure("final", "The API key has a character that no key has: check ANTHROPIC_API_KEY.")
        if self._token and not self._key:
            return anthropic.AsyncAnthropic(auth_token=self._token, **common)
        # With no key at all the SDK would look for a profile on disk, and send that to the local server.
        key = self._key or "none"
        gateway_headers = {"x-api-key": key} if self._base_url else {}
        return anthropic.AsyncAnthropic(api_key=key, default_headers=gateway_headers, **common)


def _take(data: str, model: str, completion: Completion, show: Callable[[Streamed], None]) -> None:
    if data in ("", "[DONE]"):
        return
    try:
        event = json.loads(data)
        if "error" in event:
            raise _refusal(200, event, model, {})
        streamed = completion.feed(event)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Failure("passing", "The server sent an event that makes no sense") from None
    if streamed:
        show(streamed)


def _refusal(status: int, body: Any, model: str, headers: Any) -> Failure:
    error = body.get("error", body) if isinstance(body, dict) else body
    message = error.get("message", error) if isinstance(error, dict) else error
    try:
        wait = float(headers.get("retry-after-ms", 0)) / 1000 or float(headers["retry-after"])
    except (KeyError, ValueError):
        wait = None
    return classify(status, str(body), cleaned(str(message or "")), model, wait)
