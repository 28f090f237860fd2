"""Each provider through the SDK's own client, with dummy credentials, against a fake on loopback."""

import base64
import json
import struct
import zlib
from importlib.util import find_spec

import pytest

from agent.events import Retrying
from bench.testbed import call, say
from tests.agent.faults import answering, events, raw_server, streamed
from tests.conftest import DUMMY_KEY

needs_bedrock = pytest.mark.skipif(not find_spec("botocore"), reason="needs the bedrock extra")
ECHO = events(call("Bash", command="echo from the tool"), stop="tool_use")


@pytest.fixture
def cloud(start, monkeypatch):
    variables = {
        "AWS_ACCESS_KEY_ID": "DUMMYACCESSKEY",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CLOUD_ML_REGION": "global",
        "ANTHROPIC_VERTEX_PROJECT_ID": "dummy-project",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("agent.caller.FIRST_WAIT", 0.0001)

    async def turn(provider, model, *answers):
        if provider == "vertex":  # With this header, the SDK looks for no credentials.
            monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Authorization: Bearer dummy-token")
        with raw_server(*answers) as server:
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            driver = await start(provider=provider, model=model, task_budget=50_000)
            return await driver.say("hello"), driver, server.seen

    return turn


def frame(payload, **headers):
    """One message of AWS's binary event stream."""
    named = {f":{name.replace('_', '-')}".encode(): value.encode() for name, value in headers.items()}
    head = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in named.items())
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


def framed(events, then=b""):
    chunks = ({"bytes": base64.b64encode(json.dumps(event).encode()).decode()} for event in events)
    frames = b"".join(frame(chunk, message_type="event", event_type="chunk") for chunk in chunks)
    return 200, {"content-type": "application/vnd.amazon.eventstream"}, frames + then


@needs_bedrock
async def test_bedrock_signs_streams_and_retries(cloud):
    throttled = frame(
        {"message": "Too many requests"}, message_type="exception", exception_type="throttlingException"
    )
    answers = (
        framed(ECHO[:2], throttled),
        framed(ECHO[:2], b"\0" * 40),
        framed(ECHO),
        framed(events(say("Ran."))),
    )
    ended, driver, seen = await cloud("bedrock", "us.anthropic.claude-opus-5-5", *answers)
    assert ended.text == "Ran." and driver.seen(Retrying)[0].cause == "Too many requests"
    path, headers, body = seen[-1].values()
    assert path == "/model/us.anthropic.claude-opus-5-5/invoke-with-response-stream"
    assert headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=DUMMYACCESSKEY/")
    assert DUMMY_KEY not in str(headers) and not {"model", "stream"} & set(body)
    assert body["anthropic_beta"] == ["task-budgets-2026-03-13"]
    assert body["messages"][-1]["content"][0]["content"][0]["text"].strip() == "from the tool"


@needs_bedrock
async def test_bedrock_refusals_are_told_plainly(cloud):
    expired = 403, {"content-type": "application/json"}, b'{"message": "The security token is expired"}'
    ended, _, seen = await cloud("bedrock", "us.anthropic.claude-opus-5-5", expired)
    assert ended.text == "The server refused the request: The security token is expired" and len(seen) == 1


@pytest.mark.skipif(bool(find_spec("botocore")), reason="the bedrock extra is installed")
async def test_a_missing_extra_is_named(cloud):
    ended, _, seen = await cloud("bedrock", "us.anthropic.claude-opus-5-5", None)
    assert "foldline[bedrock]" in ended.text and not seen


async def test_vertex_streams_and_retries(cloud):
    busy = 429, {}, b'[{"error": {"code": 429, "message": "Quota exceeded", "status": "RESOURCE_EXHAUSTED"}}]'
    ended, driver, seen = await cloud("vertex", "claude-opus-5-5", busy, streamed(ECHO), answering("Ran."))
    assert ended.text == "Ran." and driver.seen(Retrying)[0].cause == "429 Quota exceeded"
    path, headers, body = seen[-1].values()
    assert (
        path
        == "/projects/dummy-project/locations/global/publishers/anthropic/models/claude-opus-5-5:streamRawPredict"
    )
    assert headers["authorization"] == "Bearer dummy-token" and DUMMY_KEY not in str(headers)
    assert "model" not in body and body["stream"] and "from the tool" in json.dumps(body)


@pytest.mark.parametrize("missing", ["CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"])
async def test_a_missing_vertex_setting_is_named(cloud, monkeypatch, missing):
    monkeypatch.delenv(missing)
    ended, _, seen = await cloud("vertex", "claude-opus-5-5", None)
    assert ended.text.startswith("The vertex client is not set up") and missing in ended.text and not seen


async def test_a_key_is_sent_both_ways_a_token_one_way_and_a_local_server_needs_neither(
    start, server, monkeypatch
):
    async def headers():
        assert (await (await start()).say("hello")).reason == "done"
        return server.headers[-1]["authorization"], server.headers[-1].get("x-api-key")

    assert await headers() == (f"Bearer {DUMMY_KEY}", DUMMY_KEY)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert await headers() == ("Bearer none", "none")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a-token\n")
    assert await headers() == ("Bearer a-token", None)


async def test_a_key_that_no_header_can_hold_is_named_and_not_shown(start, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-first-half\nsecond-half")
    ended = await (await start()).say("hello")
    assert "ANTHROPIC_API_KEY" in ended.text and "half" not in ended.text and not server.requests
