"""A strict, metered Messages API on loopback. What the model says is up to the caller."""

import functools
import json
import re
import socketserver
import sys
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Literal

from bench.testbed import stream
from bench.testbed.billing import PromptCache, model_named
from bench.testbed.prompt import (
    ApiError,
    Json,
    Prompt,
    Tokenizer,
    blocks,
    check,
    count,
    lay_out,
    tokens_by_size,
)

SUMMARY_MARK = re.compile(r"#sum\d+;")
BODY_LIMIT = 32_000_000
POLL_SECONDS = 0.01  # How long closing a server can take; every test pays it.

# An "error" event, a dropped connection, a clean end of the body, or silence until the server closes.
Break = Literal["error", "drop", "end", "stall"]


@dataclass
class Reply:
    content: list[Json]
    thinking_tokens: int = 0  # Above 0, the reply opens with a signed thinking block of this size.
    stop_reason: str | None = None
    hold: Callable[[], object] = lambda: None  # Runs once the request is billed, before the reply is sent.
    kind: str = "step"
    breaks: Break | None = None
    break_at: int = -2  # Index of the first event that a broken stream does not send.
    pace: float = 0  # Seconds between events.
    thinking_text: str = "Weighing it up."


@dataclass
class Exchange:
    """One request to /v1/messages, as the meter saw it."""

    started: float
    ended: float = 0.0
    kind: str = "refused"
    tokens: int = 0
    dollars: dict[str, float] = field(default_factory=dict)
    error: str = ""


def say(text: str) -> Json:
    return {"type": "text", "text": text}


def call(name: str, /, **arguments: object) -> Json:
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:24]}", "name": name, "input": arguments}


def raw_call(name: str, arguments: str) -> Json:
    """A tool call whose input is streamed exactly as given, valid JSON or not."""
    return call(name) | {stream.RAW_INPUT: arguments}


def asks_for_summary(request: Json) -> bool:
    """No usable tools, or a last text block that is the instruction to summarise."""
    if not request.get("tools") or (request.get("tool_choice") or {}).get("type") == "none":
        return True
    last = next(m for m in reversed(request["messages"]) if m["role"] == "user")
    text = blocks(last["content"])[-1].get("text", "")
    if text.startswith("Write a summary"):
        return True
    asks = re.search(r"(?i)\b(write|create|produce|provide)\b[^.]{0,60}\bsummary\b|\bsummari[sz]e\b", text)
    return bool(asks) and len(text) > 600 and not SUMMARY_MARK.search(text)  # Other agents' wordings.


class Server(socketserver.ThreadingTCPServer):
    """Serves from the moment it is made, until `close` or the end of its `with` block.

    `respond` gets each valid request and its size, one at a time, and may raise ApiError. A reply that
    must wait does so in `Reply.hold`, where it keeps no other request waiting.
    Text counts as `scale` times what `tokenizer` says.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(
        self,
        respond: Callable[[Json, int], Reply],
        window: int | None = None,
        *,
        tokenizer: Tokenizer = tokens_by_size,
        scale: float = 1,
        keep_requests: bool = True,
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.window = respond, window
        self.scale, self.keep_requests = scale, keep_requests
        self.clock_offset = 0.0
        self.describes_models = True
        self.exchanges: list[Exchange] = []
        self.requests: list[Json] = []  # Refused ones too.
        self.headers: list[dict[str, str]] = []  # One for each of `requests`, with names in lower case.
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.closing = threading.Event()
        # Every request repeats the history, and a real tokenizer is too slow to count it all again.
        self._tokenizer = tokenizer if tokenizer is tokens_by_size else functools.lru_cache(8192)(tokenizer)
        self._cache = PromptCache()
        self._responding = threading.Lock()
        self._recording = threading.Lock()
        self._crashes: list[BaseException] = []
        threading.Thread(target=self.serve_forever, args=(POLL_SECONDS,), daemon=True).start()

    def close(self) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def __exit__(self, *exception: object) -> None:
        self.close()
        if self._crashes:  # Else an assertion inside `respond` would pass for a dropped connection.
            raise self._crashes[0]

    def handle_error(self, request: object, client_address: object) -> None:
        error = sys.exception()
        if error and not isinstance(error, ConnectionError):
            self._crashes.append(error)
            super().handle_error(request, client_address)  # type: ignore[arg-type]

    def count_text(self, text: str) -> int:
        return round(self.scale * self._tokenizer(text))

    def record(self, exchange: Exchange, request: Json, headers: dict[str, str]) -> None:
        with self._recording:
            self.exchanges.append(exchange)
            if self.keep_requests:
                self.requests.append(request)
                self.headers.append(headers)

    def answer(self, request: Json, exchange: Exchange, betas: str = "") -> tuple[Json, Reply]:
        """Check the request, get its reply and bill both."""
        check(request)
        model = model_named(request["model"])
        model.check(request, betas)
        prompt = lay_out(request, model.binds_thinking, self.count_text)
        exchange.tokens, window = prompt.tokens, self.window or model.window
        if prompt.tokens > window:
            raise ApiError(f"prompt is too long: {prompt.tokens} tokens > {window} maximum")
        with self._responding:
            if request["max_tokens"] <= 1:
                reply = Reply([], stop_reason="max_tokens", kind="warm")
            else:
                reply = self.respond(request, prompt.tokens)
            usage = self._cache.charge(prompt, model, time.time() + self.clock_offset)
        content = [*_thinking(prompt, reply), *reply.content]
        output = sum(count(block, self.count_text) for block in content)
        exchange.kind, exchange.dollars = reply.kind, usage.dollars(model, output)
        uses_tool = any(block["type"] == "tool_use" for block in content)
        return {
            "id": f"msg_{uuid.uuid4().hex[:24]}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": content,
            "stop_reason": reply.stop_reason or ("tool_use" if uses_tool else "end_turn"),
            "stop_sequence": None,
            "usage": {**usage.as_json(), "output_tokens": output},
        }, reply


def _thinking(prompt: Prompt, reply: Reply) -> list[Json]:
    if not reply.thinking_tokens:
        return []
    signature = f"{prompt.fingerprint}.{prompt.last_thinking}.{uuid.uuid4().hex[:8]}.{reply.thinking_tokens}"
    return [{"type": "thinking", "thinking": reply.thinking_text, "signature": signature}]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        if self.server.describes_models and (asked := re.match(r"/v1/models/([\w.-]+)", self.path)):
            self._send(json.dumps(model_named(asked[1]).describe(asked[1])))
        else:
            self._refuse(ApiError("Not found", 404, "not_found_error"))

    def do_POST(self) -> None:
        exchange = Exchange(time.monotonic())
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError("the client left while sending")
        request = json.loads(body)
        if "count_tokens" in self.path:
            tokens = lay_out(request, False, self.server.count_text).tokens
            self._send(json.dumps({"input_tokens": tokens}))
            return
        self.server.record(exchange, request, {name.lower(): value for name, value in self.headers.items()})
        try:
            if length > BODY_LIMIT:
                raise ApiError("Request exceeds the maximum size", 413, "request_too_large")
            message, reply = self.server.answer(request, exchange, self.headers.get("anthropic-beta", ""))
        except ApiError as error:
            exchange.error, exchange.ended = str(error), time.monotonic()
            self._refuse(error)
            return
        reply.hold()
        if request.get("stream"):
            self._stream(message, reply, exchange)
            return
        exchange.ended = time.monotonic()
        self._send(json.dumps(message | {"content": [stream.as_sent(b) for b in message["content"]]}))

    def _stream(self, message: Json, reply: Reply, exchange: Exchange) -> None:
        events = list(stream.events(message))
        if reply.breaks:
            events = events[: reply.break_at]
        if reply.breaks == "error":
            events.append(stream.OVERLOADED)
        chunks = [stream.encode(event) for event in events]
        if chunks and not reply.pace:
            chunks = [b"".join(chunks)]
        exchange.ended = time.monotonic()
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for index, chunk in enumerate(chunks):
            if index and self.server.closing.wait(reply.pace):
                raise ConnectionAbortedError("the server is closing")
            exchange.ended = time.monotonic()
            self._write_chunk(chunk)
        if reply.breaks == "stall":
            self.server.closing.wait()
        if reply.breaks in ("drop", "stall"):
            self.close_connection = True
        else:
            self._write_chunk(b"")  # The empty chunk is what ends a body cleanly.

    def _write_chunk(self, chunk: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _refuse(self, error: ApiError) -> None:
        self._send(error.body, error.headers, error.status)

    def _send(self, text: str, headers: dict[str, str] | None = None, status: int = 200) -> None:
        body = text.encode()
        defaults = {"content-type": "application/json", "content-length": str(len(body))}
        self._start(status, defaults | (headers or {}))
        self.wfile.write(body)

    def _start(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
