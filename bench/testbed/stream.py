"""A finished message, told as server-sent events."""

import json
from collections.abc import Iterator

from bench.testbed.prompt import Json

DELTA_CHARACTERS = 120
RAW_INPUT = "raw_input"  # On a tool call: text to stream in place of its input. Never sent as a key.
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


def events(message: Json) -> Iterator[Json]:
    opening: Json = {"content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        is_cut = message["stop_reason"] == "max_tokens" and index == len(message["content"]) - 1
        start, deltas = _take_apart(block, is_cut)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


def encode(event: Json) -> bytes:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def as_sent(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != RAW_INPUT}


def _take_apart(block: Json, is_cut: bool) -> tuple[Json, list[Json]]:
    """The block as it opens, and the deltas that fill it."""
    match block["type"]:
        case "text":
            return block | {"text": ""}, _deltas("text_delta", "text", block["text"])
        case "thinking":
            deltas = _deltas("thinking_delta", "thinking", block["thinking"])
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
            return block | {"thinking": "", "signature": ""}, deltas
        case "tool_use":
            arguments = json.dumps(block["input"])
            if is_cut:
                arguments = arguments[: len(arguments) * 2 // 3]
            deltas = _deltas("input_json_delta", "partial_json", block.get(RAW_INPUT, arguments))
            return as_sent(block) | {"input": {}}, deltas
    return block, []


def _deltas(kind: str, key: str, whole: str) -> list[Json]:
    starts = range(0, len(whole), DELTA_CHARACTERS)
    return [{"type": kind, key: whole[start : start + DELTA_CHARACTERS]} for start in starts]
