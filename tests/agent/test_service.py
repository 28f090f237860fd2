"""A service that is busy, breaks off, or says what nobody expected."""

import json
import time
from email.utils import formatdate
from itertools import chain, repeat

import pytest

from agent.events import Retrying, TurnEnded
from bench.testbed import ApiError, Reply, call, raw_call, say
from compaction.records import Result, Spend
from tests.agent.faults import SSE, answering, bash, events, picture, raw_server, streamed
from tests.conftest import DUMMY_KEY
from tests.driver import extends, refusals, sent


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("agent.caller.FIRST_WAIT", 0.0001)


@pytest.fixture
def talk(start, monkeypatch):
    """One turn with a server that gives these raw answers."""

    async def turn(*answers, **flags):
        with raw_server(*answers) as server:
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            driver = await start(**flags)
            return await driver.say("hello"), driver, server.seen

    return turn


async def test_a_passing_error_is_retried_with_the_same_request_whatever_its_words(start, script, server):
    errors = [
        ApiError(
            "Rate limited: your prompt is too long for this minute; see billing", 429, "rate_limit_error"
        ),
        ApiError("Overloaded", 529, "overloaded_error"),
        ApiError("Internal error while storing an image", 500, "api_error"),
        ApiError("thinking blocks service: model not found in pool", 503, "api_error"),
        ApiError(status=502, body="<html><h1>Bad Gateway</h1></html>"),
        ApiError("Timed out", 408),
    ]
    script.add(Reply([say("Seen.")], thinking_tokens=50), *errors, "Through.")
    driver = await start()
    await driver.say("look", media=[picture()])
    assert (await driver.say("again")).text == "Through."
    assert [event.attempt for event in driver.seen(Retrying)] == [1, 2, 3, 4, 5, 6]
    assert driver.seen(Retrying)[4].cause == "502 Bad Gateway"
    assert all(request == server.requests[1] for request in server.requests[1:])
    assert not driver.layers


async def test_an_outage_ends_the_turn_and_costs_nothing(start, script, server):
    script.add(bash("echo kept"), *[ApiError("Overloaded", 529)] * 10)
    driver = await start()
    ended = await driver.say("work")
    assert (ended.reason, ended.text) == ("error", "529 Overloaded. Gave up after 10 attempts.")
    assert (await driver.say("go on")).reason == "done"
    assert extends(server.requests[-1], server.requests[-2]) and not driver.layers


async def test_the_wait_is_the_servers_and_can_be_interrupted(start, script):
    driver = await start()
    asked = [
        {"retry-after": "60"},
        {"retry-after-ms": "60000"},
        {"retry-after": formatdate(time.time() + 90)},
    ]
    for headers in asked:
        script.add(ApiError("Slow down", 429, headers=headers))
        driver.agent.submit("hello")
        assert 30 < (await driver.until(Retrying)).seconds <= 90
        driver.agent.interrupt()
        assert (await driver.until(TurnEnded)).reason == "interrupted"
    assert (await driver.say("hello")).reason == "done"


async def test_what_waiting_cannot_cure_gets_one_sentence_and_one_request(start, script, server):
    cases = [
        (ApiError("invalid x-api-key", 401, "authentication_error"), "check ANTHROPIC_API_KEY"),
        (ApiError("model: nope", 404, "not_found_error"), "does not know the model claude-opus-5-5"),
        (ApiError("The provided model identifier is invalid."), "does not know the model"),
        (ApiError("Your credit balance is too low to send this image"), "credit balance"),
        (ApiError("enforced_spend_limit_reached", 429), "spend_limit"),
        (ApiError("Come back tomorrow", 429, headers={"retry-after": "86400"}), "wait 86400 s"),
        (ApiError("No", 500, headers={"x-should-retry": "false"}), "No"),
        (ApiError(f"{DUMMY_KEY} may not", 403, "permission_error"), "may not"),
        (ApiError("Moved", 307, headers={"location": f"{server.url}/new"}), "has moved"),
    ]
    driver = await start()
    for number, (error, words) in enumerate(cases, 1):
        script.add(error)
        ended = await driver.say("hello", media=[picture()])
        assert ended.reason == "error" and words in ended.text and "\n" not in ended.text
        assert DUMMY_KEY not in ended.text and len(server.requests) == number
    assert not driver.layers


@pytest.mark.parametrize("breaks", ["error", "drop", "end", "stall"])
async def test_a_stream_that_breaks_at_any_event_runs_its_command_once(start, script, server, root, breaks):
    driver = await start(silence_seconds=1.5 if breaks == "stall" else 30)
    whole = 13  # A start, thinking in four events, text and a call in three each, and two to end.
    points = (0, 6, 11, 12) if breaks == "stall" else range(whole + 1)  # Each stall has to be waited out.
    for at in points:
        content = [say("Running."), call("Bash", command=f"echo {at} >> ran")]
        script.add(Reply(content, thinking_tokens=20, breaks=breaks, break_at=at))
        if at < whole - 1:  # From the stop reason on, the reply is whole and is not asked for again.
            script.add(content)
        assert (await driver.say("run it")).reason == "done"
    assert (root / "ran").read_text().split() == [str(at) for at in points]
    assert len(driver.records(Result)) == len(points)
    assert not refusals(server) and not driver.layers
    # What was streamed in vain is still on the bill.
    assert len(driver.records(Spend)) >= sum(0 < at < whole - 1 for at in points)


async def test_a_stream_of_nonsense_is_retried(talk):
    start, block, *_ = events(say("x"))
    nonsense = [
        b"data: {not json\n\n",
        b"data: \xff\xfe\n\n",
        b"data: [1]\n\n",
        streamed([start, {"type": "content_block_start", "index": 0, "content_block": None}])[2],
        streamed([start, {"type": "content_block_delta", "index": 7, "delta": {"text": "x"}}])[2],
        streamed([start, block, {"type": "message_delta", "delta": None}])[2],
        streamed([start, block, {"type": "message_stop"}])[2],
    ]
    ended, driver, _ = await talk(*[(200, SSE, body) for body in nonsense], answering("Whole."))
    assert ended.text == "Whole." and len(driver.seen(Retrying)) == len(nonsense)


async def test_a_loose_dialect_is_understood(talk):
    loose = events(say("Understood."), stop=None, input_tokens=3000, cache_creation="none")
    loose[-2]["usage"] = {"input_tokens": 0, "output_tokens": 4}
    loose.insert(1, {"type": "novelty", "error": None})
    body = b"".join(b": hello\r\ndata: %s\r\n\r\n" % json.dumps(event).encode() for event in loose)
    ended, driver, _ = await talk((200, SSE, body + b"data: [DONE]\n\n"))
    assert ended.text == "Understood." and not driver.seen(Retrying)
    assert driver.agent.bill().usage.prompt == 3000


async def test_a_stream_of_nothing_but_pings_is_given_up(talk, monkeypatch):
    def pings():
        while True:
            yield b'event: ping\ndata: {"type": "ping"}\n\n'
            time.sleep(0.01)

    monkeypatch.setattr("agent.client._PINGS_ONLY", 1)
    ended, driver, _ = await talk((200, SSE, pings()), answering("At last."), silence_seconds=1)
    assert ended.text == "At last." and driver.seen(Retrying)[0].cause == "The server went silent"


async def test_a_reply_without_end_is_given_up(talk):
    start, block, delta, *_ = events(say("x"))
    delta["delta"]["text"] *= 100_000
    ended, _, _ = await talk((200, SSE, chain([streamed([start, block])[2]], repeat(streamed([delta])[2]))))
    assert ended.reason == "error" and "without end" in ended.text


async def test_a_connection_closed_before_any_answer_is_opened_again_at_once(talk):
    ended, driver, seen = await talk(None, answering("Hello."))
    assert ended.text == "Hello." and len(seen) == 2 and not driver.seen(Retrying)


async def test_a_web_page_is_not_taken_for_a_server(talk):
    ended, _, seen = await talk((200, {"content-type": "text/html"}, b"<html>Sign in</html>"))
    assert "check the base URL" in ended.text and len(seen) == 3


async def test_a_server_that_never_answered_is_given_up_soon_and_one_that_did_is_waited_for(talk, start):
    _, driver, _ = await talk(answering("Hello."))  # It has closed by now.
    assert "Gave up after 10 attempts" in (await driver.say("again")).text
    ended = await (await start()).say("hello")
    assert ended.text.startswith("Cannot reach 127.0.0.1") and "after 3 attempts" in ended.text


async def test_odd_replies_leave_a_conversation_that_goes_on_and_resumes(start, script, server):
    twin = call("Bash", command="echo twin")
    odd = [
        [Reply([]), "After an empty one."],
        [Reply([]), Reply([])],
        [Reply([say(" \n")], thinking_tokens=30)],
        [Reply([say("Searching.")], stop_reason="pause_turn")],
        [Reply([say("Hm.")], stop_reason="a_new_reason")],
        [Reply([say("I will call.")], stop_reason="tool_use")],
        [[{"type": "hologram", "depth": 10**30}, say("Look.")]],
        [[{"type": "redacted_thinking", "data": "c2VjcmV0"}, say("Hidden.")]],
        [[twin, twin], twin],
        [twin | {"id": "not valid!"}, twin | {"id": None}, twin | {"name": "no such tool"}],
    ]
    driver = await start()
    for steps in odd:
        script.add(*steps)
        assert (await driver.say("hello")).reason == "done"
    await driver.restart()
    assert (await driver.say("and now")).reason == "done"
    assert extends(server.requests[-1], server.requests[-2]) and not refusals(server)
    assert "empty reply" in driver.notices and "a_new_reason" in driver.notices
    assert "hologram" in sent(server.requests[-1]) and "c2VjcmV0" in sent(server.requests[-1])


async def test_a_model_that_only_pauses_is_stopped(start, script, server):
    script.add(*[Reply([say("Wait.")], stop_reason="pause_turn")] * 50)
    driver = await start()
    await driver.say("hello")
    assert len(server.requests) == 9 and "did no work" in driver.notices


async def test_calls_that_cannot_run_are_told_why(start, script, server):
    broken = ['{"command": "touch ran"', '["touch ran"]', '{"a": ' + "[" * 5000 + "]" * 5000 + "}"]
    script.add([*(raw_call("Bash", text) for text in broken), call("Bash", command=3), call("Teleport")])
    driver = await start()
    assert (await driver.say("hello")).reason == "done"
    told = [result.blocks[0].text for result in driver.records(Result) if result.is_error]
    assert all("not a valid JSON object" in text for text in told[:3])
    assert "command" in told[3] and "no tool named Teleport" in told[4] and not refusals(server)


async def test_a_lone_surrogate_from_the_model_reaches_nothing(start, script, server, root):
    write = raw_call("Write", '{"file_path": "a.txt", "content": "a\\ud99cb"}')
    script.add([say("half \ud99c"), write])
    driver = await start()
    server.count_text = len  # The fake's own counter cannot encode one.
    assert (await driver.say("hello \udc80")).reason == "done"
    await driver.restart()
    assert (await driver.say("again")).reason == "done"
    assert (root / "a.txt").read_text() == "a\ufffdb" and not refusals(server)
