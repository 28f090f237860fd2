"""The fake API refuses, bills and breaks as it claims to, seen through the real SDK."""

import os
from contextlib import contextmanager

import anthropic
import pytest

from bench.testbed import ApiError, Reply, Script, Server, billing, call, raw_call, say

TOOLS = [{"name": "Read", "input_schema": {"type": "object"}}]
HELLO = {"role": "user", "content": "hello"}


@pytest.fixture(autouse=True)
def no_inherited_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        monkeypatch.delenv(name)


@contextmanager
def serving(script, **options):
    with (
        Server(script, **options) as server,
        anthropic.Anthropic(base_url=server.url, api_key="dummy", max_retries=0) as client,
    ):

        def ask(*messages, **settings):
            request = {"model": "claude-opus-5-5", "max_tokens": 100, "tools": TOOLS} | settings
            return client.messages.create(messages=messages or [HELLO], **request)

        yield server, ask


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        ([assistant(say("hi")), HELLO], "first message"),
        ([HELLO, assistant(say("hi"))], "must end with a user message"),
        ([user(say(" "))], "non-whitespace"),
        ([HELLO, assistant(call("Read")), HELLO], "without `tool_result`"),
        ([user({"type": "tool_result", "tool_use_id": "x"})], "unexpected `tool_use_id`"),
        ([user(say("word " * 1000))], "prompt is too long"),
    ],
)
def test_an_invalid_request_is_refused_and_still_recorded(messages, complaint):
    script = Script()
    with serving(script, window=1000) as (server, ask), pytest.raises(anthropic.BadRequestError) as refusal:
        ask(*messages)
    assert complaint in refusal.value.body["error"]["message"]
    assert server.requests[0]["messages"] == messages
    assert "anthropic-version" in server.headers[0]
    assert script.requests == []


def test_thinking_is_bound_to_the_history_before_it():
    with serving(Script(Reply([say("hi")], thinking_tokens=40))) as (_, ask):
        thought = assistant(*(block.to_dict() for block in ask().content))
        assert ask(HELLO, thought, HELLO).stop_reason == "end_turn"
        with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
            ask(user(say("edited")), thought, HELLO)


def test_a_prefix_is_read_from_the_cache_until_it_expires(monkeypatch):
    monkeypatch.setattr(billing, "READABLE_AFTER", 0)
    long = user(say("word " * 1000) | {"cache_control": {"type": "ephemeral"}})
    with serving(Script()) as (server, ask):
        first, second = ask(long).usage, ask(long).usage
        server.clock_offset += 301
        third = ask(long).usage
    assert second.cache_read_input_tokens == first.cache_creation_input_tokens > 0
    assert third.cache_read_input_tokens == 0


def test_counts_follow_the_servers_tokenizer_and_scale():
    with serving(Script(), tokenizer=lambda text: len(text.split()), scale=1.5) as (_, ask):
        short, long = ask(user(say("a b"))), ask(user(say("a b" + " c" * 100)))
    assert long.usage.input_tokens - short.usage.input_tokens == 150


def test_summaries_take_no_step():
    script = Script(lambda request: request["model"], summary="short")
    with serving(script) as (_, ask):
        replies = [ask(user(say("Write a summary"))), ask(), ask()]
    assert [reply.content[0].text for reply in replies] == ["short", "claude-opus-5-5", "Done."]
    assert (len(script.summary_requests), len(script.requests)) == (1, 2)


def test_an_error_can_have_another_servers_body():
    body = {"error": {"type": "exceed_context_size_error", "n_ctx": 4096}}
    with serving(Script(ApiError(body=body))) as (_, ask), pytest.raises(anthropic.BadRequestError) as error:
        ask()
    assert error.value.body == body


def test_unknown_blocks_and_malformed_input_are_streamed_as_given():
    hidden = {"type": "redacted_thinking", "data": "opaque"}
    with serving(Script([hidden, raw_call("Read", '{"a": ')])) as (_, ask):
        events = [event.to_dict() for event in ask(stream=True)]
    assert events[1]["content_block"] == hidden
    assert events[3]["content_block"].keys() == {"type", "id", "name", "input"}
    assert events[4]["delta"]["partial_json"] == '{"a": '


@pytest.mark.parametrize("pace", [0, 0.001])
@pytest.mark.parametrize(
    ("breaks", "error"), [("error", anthropic.APIStatusError), ("drop", anthropic.APIConnectionError)]
)
def test_a_stream_fails_at_the_chosen_event(breaks, error, pace):
    seen = []
    with serving(Script(Reply([say("hi")], breaks=breaks, break_at=2, pace=pace))) as (_, ask):
        events = ask(stream=True)
        with pytest.raises(error):
            seen.extend(event.type for event in events)
    assert seen == ["message_start", "content_block_start"]


def test_a_stream_can_end_cleanly_but_early():
    with serving(Script(Reply([say("hi")], breaks="end"))) as (_, ask):
        assert list(ask(stream=True))[-1].type == "content_block_stop"


@pytest.mark.parametrize("settings", [{"breaks": "stall", "break_at": 1}, {"pace": 3600}])
def test_early_events_arrive_while_the_rest_are_held_back(settings):
    with serving(Script(Reply([say("hi")], **settings))) as (server, ask):
        events = ask(stream=True)
        assert next(events).type == "message_start"
        server.close()
        with pytest.raises(anthropic.APIConnectionError):
            next(events)


def test_a_crash_in_a_step_reaches_the_test():
    with (
        pytest.raises(KeyError, match="missing"),
        serving(Script(lambda request: request["missing"])) as (_, ask),
        pytest.raises(anthropic.APIConnectionError),
    ):
        ask()
