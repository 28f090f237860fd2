"""The only place that touches the SDK. One call here is one attempt: retries are ours, so that they can be seen."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from agent.events import Streamed
from agent.failures import Failure, Kind, classify
from agent.loading import preload
from agent.models import Catalogue
from agent.setup.schema import Settings
from agent.stream import Completion
from agent.wire import Json

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic, AsyncAnthropicBedrock, AsyncAnthropicVertex, AsyncStream

    Sdk = AsyncAnthropic | AsyncAnthropicBedrock | AsyncAnthropicVertex

NO_KEY = (
    "No API key is set. Export ANTHROPIC_API_KEY, or set ANTHROPIC_BASE_URL to a local server, which needs none. "
    "`foldline demo` runs without either."
)
CONNECT_SECONDS = 10
_DESCRIBE_SECONDS = 5
_PINGS_ONLY = (
    20  # Times the silence allowed. A large argument is held back until it is whole, with only pings.
)
_CLOSING_SECONDS = 1  # A stream is read to its end only so that its connection can be used again.
_LONGEST_REPLY = 4_000_000  # Characters: far past any cap, so the server ignores it.
_HOSTED = "https://api.anthropic.com"


class Client:
    def __init__(self, settings: Settings) -> None:
        self._provider, self._base_url = settings.provider, settings.base_url
        self._key = os.environ.get("ANTHROPIC_API_KEY", "").strip()
        self._token = os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip()
        self.server = settings.base_url or settings.provider
        self.catalogue = Catalogue(self.server)
        self._reached = False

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
            answer = await sdk.get(
                path, cast_to=object, options={"timeout": _DESCRIBE_SECONDS, "follow_redirects": False}
            )
        except anthropic.NotFoundError:
            answer = None
        except Exception:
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
        try:
            async with (
                await self._open(sdk, body, betas, silence) as stream,
                asyncio.timeout(None) as deadline,
            ):
                self._reached, clock = True, asyncio.get_running_loop().time
                deadline.reschedule(clock() + _PINGS_ONLY * silence)
                async for event in self._events(stream):
                    if event.get("error"):
                        raise classify(200, event, {}, body["model"], self._credentials)
                    if streamed := completion.feed(event):
                        show(streamed)
                    if completion.characters > _LONGEST_REPLY:
                        raise Failure("final", "The reply went on without end, past its output limit.")
                    if event.get("type") != "ping":
                        patience = _CLOSING_SECONDS if completion.stop_reason else _PINGS_ONLY * silence
                        deadline.reschedule(clock() + patience)
        except Exception as error:
            if not completion.stop_reason:  # Else the reply is whole, whatever became of the stream.
                raise self._explain(error, sdk, body["model"]) from None
        if completion.stop_reason:
            return
        form = stream.response.headers.get("content-type", "")
        if "html" in form or "json" in form:
            raise Failure("unreachable", f"{sdk.base_url.host} sent {form}, not a stream: check the base URL")
        raise Failure("passing", "The reply ended early")

    async def close(self) -> None:
        if "_loading" in self.__dict__ and self._loading.done() and not self._loading.exception():
            await self._loading.result().close()

    @property
    def _credentials(self) -> str:
        if self._provider != "anthropic":
            return f"your {self._provider} credentials"
        return "ANTHROPIC_AUTH_TOKEN" if self._token and not self._key else "ANTHROPIC_API_KEY"

    async def _open(self, sdk: "Sdk", body: Json, betas: Sequence[str], silence: float) -> "AsyncStream[Any]":
        import anthropic
        import httpx2

        content = msgspec.json.encode(body | {"stream": True})
        # The clouds' clients rewrite the body, so they need it as data. Ours can skip the SDK's slower encoder.
        payload: Json = (
            {"content": content} if self._provider == "anthropic" else {"body": json.loads(content)}
        )
        post: Callable[[], Awaitable[anthropic.AsyncStream[Any]]] = partial(
            sdk.post,
            "/v1/messages",
            cast_to=object,
            options={
                "headers": {"anthropic-beta": ",".join(betas)} if betas else {},
                "timeout": httpx2.Timeout(silence, connect=CONNECT_SECONDS),
                "follow_redirects": False,  # The x-api-key header would go along to the other host.
            },
            stream=True,
            stream_cls=anthropic.AsyncStream[object],
            **payload,
        )
        try:
            return await post()
        except anthropic.APIConnectionError as error:
            # A kept connection that the server has since closed is no fault, and not worth a wait.
            if not isinstance(
                error.__cause__, httpx2.RemoteProtocolError | httpx2.ReadError | httpx2.WriteError
            ):
                raise
            return await post()
        except (anthropic.APIError, httpx2.HTTPError):
            raise
        except (
            Exception
        ) as error:  # The clouds find their credentials only now, and each fails in its own way.
            raise self._not_set_up(error) from None

    async def _events(self, stream: "AsyncStream[Any]") -> AsyncIterator[Json]:
        if self._provider == "bedrock":  # Its frames are binary.
            async for event in stream:
                yield event
            return
        # The SDK's own iterator would pass over events with no `event:` line, which some servers send.
        async for sent in stream.raw_events(stream.response):
            if sent.data not in ("", "[DONE]"):
                yield json.loads(sent.data)

    def _explain(self, error: Exception, sdk: "Sdk", model: str) -> Failure:
        import anthropic
        import httpx2

        match error.__cause__ if isinstance(error, anthropic.APIConnectionError) else error:
            case Failure() as failure:
                return failure
            case anthropic.APIStatusError(status_code=status, body=body, response=response):
                return classify(status, body, response.headers, model, self._credentials)
            case httpx2.ConnectError() | httpx2.ConnectTimeout() | httpx2.ProxyError() as cause:
                # A server that has answered before is worth waiting for. Otherwise the address is likely wrong.
                kind: Kind = "passing" if self._reached else "unreachable"
                why = (str(cause) or "it does not answer").rstrip(".")
                advice = (
                    ". Check that it runs, and ANTHROPIC_BASE_URL"
                    if self._base_url and not self._reached
                    else ""
                )
                return Failure(kind, f"Cannot reach {sdk.base_url.netloc.decode()}: {why}{advice}")
            case httpx2.LocalProtocolError() | httpx2.UnsupportedProtocol():
                return Failure("final", "No request can be made: check the base URL and any custom headers.")
            case httpx2.TimeoutException() | TimeoutError():
                return Failure("passing", "The server went silent")
            case httpx2.HTTPError() | OSError():
                return Failure("passing", "The connection dropped")
        return Failure("passing", "The server sent an event that makes no sense")

    def _not_set_up(self, error: Exception) -> Failure:
        if self._provider != "anthropic" and isinstance(error.__cause__ or error, ImportError):
            return Failure(
                "final", f"This provider needs an extra: pip install 'foldline[{self._provider}]'."
            )
        return Failure("final", f"The {self._provider} client is not set up: {' '.join(str(error).split())}")

    @cached_property
    def _loading(self) -> "asyncio.Future[Sdk]":
        return asyncio.ensure_future(self._import_and_build())

    async def _import_and_build(self) -> "Sdk":
        await preload("anthropic")
        return await asyncio.to_thread(self._build)

    def _build(self) -> "Sdk":
        import anthropic

        common: Json = {"base_url": self._base_url, "max_retries": 0, "open_telemetry": False}
        try:
            if self._provider == "bedrock":
                return anthropic.AsyncAnthropicBedrock(**common)
            if self._provider == "vertex":
                return anthropic.AsyncAnthropicVertex(**common)
            # Or the SDK would take an empty ANTHROPIC_BASE_URL for an address.
            options: Json = common | self._authority() | {"base_url": self._base_url or _HOSTED}
            return anthropic.AsyncAnthropic(**options)
        except Exception as error:
            raise self._not_set_up(error) from None

    def _authority(self) -> Json:
        # With no key at all the SDK would look for a profile on disk, and send that to the local server.
        key = self._key or self._token or "none"
        if not (key.isascii() and key.isprintable()):
            raise ValueError(f"{self._credentials} has a character that no key has.")
        if self._token and not self._key:
            return {"auth_token": key}
        return {"api_key": key, "default_headers": {"x-api-key": key} if self._base_url else {}}
