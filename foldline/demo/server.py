"""Just enough of the Messages API, on loopback, to speak the script to the real client."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from typing import Any

from foldline.demo.script import GOAL, Step, steps

Json = dict[str, Any]

_BYTES_A_TOKEN = 3
_PIECES = 12  # Of each block, however long.


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, pace: float) -> None:
        """`pace` is the seconds between two events of a reply."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.pace = f"http://127.0.0.1:{self.server_port}", pace
        self._steps = steps()
        self._next = next(self._steps)
        self._notes = [GOAL]
        self._cached: list[str] = []

    def reply(self, request: Json) -> Iterator[Json]:
        prompt = _as_cached(request)
        same = takewhile(lambda pair: pair[0] == pair[1], zip(prompt, self._cached, strict=False))
        read = sum(len(block) for block, _ in same) // _BYTES_A_TOKEN
        unread = sum(map(len, prompt)) // _BYTES_A_TOKEN - read
        if "<summary></summary>" in request["messages"][-1]["content"][-1].get("text", ""):
            notes = "\n\n".join(self._notes)
            yield from _events(Step(f"<summary>{notes}</summary>"), read, input_tokens=unread)
            return
        self._cached = prompt
        *events, last = _events(self._next, read, cache_creation_input_tokens=unread)
        yield from events
        # Only now, so that a step which the user interrupts is said again.
        self._notes += filter(None, [self._next.learnt])
        self._next = next(self._steps)
        yield last


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):  # The user interrupted.
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in self.server.reply(request):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
                time.sleep(self.server.pace)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _as_cached(request: Json) -> list[str]:
    """The prompt without its breakpoints, which move from one request to the next."""
    content = [block for message in request["messages"] for block in message["content"]]
    blocks = [*request["tools"], *request["system"], *content] if "tools" in request else content
    return [json.dumps([block[key] for key in block if key != "cache_control"]) for block in blocks]


def _events(step: Step, read: int, **usage: int) -> Iterator[Json]:
    blocks: list[tuple[Json, str, str, str]] = [({"type": "text"}, "text_delta", "text", step.text)]
    for call in step.calls:
        opening = {"type": "tool_use", "id": f"toolu_{os.urandom(8).hex()}", "name": call.name}
        blocks.append((opening, "input_json_delta", "partial_json", json.dumps(call.input)))
    yield {"type": "message_start", "message": {"usage": usage | {"cache_read_input_tokens": read}}}
    for index, (opening, kind, key, whole) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        size = len(whole) // _PIECES + 1
        for start in range(0, len(whole), size):
            delta = {"type": kind, key: whole[start : start + size]}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    output = sum(len(json.dumps(opening) + whole) for opening, _, _, whole in blocks) // _BYTES_A_TOKEN
    ending = {"stop_reason": "tool_use" if step.calls else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": output}}
    yield {"type": "message_stop"}
