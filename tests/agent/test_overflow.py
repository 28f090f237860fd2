"""A prompt that the server finds too long, in each server's words or in none."""

import json

import pytest

from bench.testbed import ApiError, Reply, say
from tests.agent.faults import answering, fill, prose, raw_server
from tests.driver import refusals, sent

LIMIT = 20_000
ANTHROPIC = f"prompt is too long: 24310 tokens > {LIMIT} maximum"
LLAMA = {
    "code": 400,
    "message": f"request (24310 tokens) exceeds the available context size ({LIMIT} tokens), try increasing it",
    "type": "exceed_context_size_error",
    "n_prompt_tokens": 24310,
    "n_ctx": LIMIT,
}
WITH_THE_LIMIT = {
    "anthropic": ApiError(ANTHROPIC),
    "older models": ApiError(f"input length and `max_tokens` exceed context limit: 24310 + 8192 > {LIMIT}"),
    "llama.cpp": ApiError(body={"error": LLAMA}),
    "vllm": ApiError(f"This model's maximum context length is {LIMIT} tokens. However, you requested 24310"),
    "openrouter": ApiError(f"This endpoint's maximum context length is {LIMIT:,} tokens."),
    "litellm": ApiError("ContextWindowExceededError: " + json.dumps({"error": {"message": ANTHROPIC}}), 500),
}
WITHOUT = {
    "vertex": ApiError("Prompt is too long", 413),
    "bedrock": ApiError(body={"message": "Input is too long for requested model."}),
    "gateway": ApiError("capability_rejected: prompt_too_long"),
    "ollama": ApiError("no user query found in messages", 500),
    "newer ollama": ApiError("prompt too long; exceeded max context length"),
}


def limit(server, error, most=LIMIT, counts_cap=False):
    respond = server.respond

    def limited(request, tokens):
        if tokens + counts_cap * request["max_tokens"] > most:
            raise error
        return respond(request, tokens)

    server.respond = limited


@pytest.mark.parametrize("speaker", [*WITH_THE_LIMIT, *WITHOUT])
async def test_the_real_limit_is_learnt_and_the_same_turn_goes_on(start, script, server, speaker):
    limit(server, (WITH_THE_LIMIT | WITHOUT)[speaker])
    driver = await start(context_window=2 * LIMIT)
    await fill(driver, script, 5, 4_500)
    assert len(refusals(server)) == 1 and driver.layers == ["reactive compact"]
    assert "question 0" in sent(script.requests[-1])
    await driver.restart()
    window = driver.agent.model.window
    assert window == LIMIT if speaker in WITH_THE_LIMIT else 0.8 * LIMIT <= window < 1.1 * LIMIT
    await fill(driver, script, 5, 4_500)
    assert len(refusals(server)) == 1


async def test_a_staged_summary_is_used_before_another_is_written(start, script, server):
    driver = await start(compaction={"working_set": 20_000})
    for turn in range(20):
        script.add(Reply([say(prose(1_000))], thinking_tokens=10))  # Thinking makes the commit wait.
        await driver.say(f"question {turn}")
        await driver.agent.settle()
        if script.summary_requests:
            break
    await driver.restart(compaction={"working_set": 80_000, "verbatim": 2_000})
    script.add(ApiError("Prompt is too long"))
    assert (await driver.say("more")).reason == "done"
    assert driver.layers == ["collapse"] and len(script.summary_requests) == 1


async def test_with_no_summary_to_be_had_the_history_is_cut(start, script, server):
    script.summary = Reply([])
    server.window = LIMIT
    driver = await start()
    await fill(driver, script, 5, 4_500)
    assert driver.layers == ["snip"] and "question 0" in sent(script.requests[-1])


async def test_with_the_ladder_off_the_turn_ends_and_says_how_to_go_on(start, script, server):
    driver = await start(compaction={"reactive": False})
    await fill(driver, script, 4, 4_500)
    server.window = LIMIT
    ended = await driver.say("more")
    assert ended.reason == "prompt_too_long" and "/compact" in ended.text and not driver.layers
    await driver.compact()
    assert (await driver.say("more")).reason == "done"


async def test_where_only_the_output_cap_does_not_fit_no_context_goes(start, script, server):
    limit(server, WITH_THE_LIMIT["vllm"], counts_cap=True)
    driver = await start(model="local")
    await fill(driver, script, 3, 2_000)
    assert not driver.layers and not script.summary_requests and driver.agent.model.window == LIMIT


async def test_instructions_that_cannot_fit_are_named_and_a_larger_server_is_noticed(start, server, root):
    (root / "AGENTS.md").write_text(prose(12_000))
    server.window = 8_192
    driver = await start()
    ended = await driver.say("hello")
    assert ended.reason == "prompt_too_long" and "AGENTS.md" in ended.text and len(server.requests) <= 3
    server.window = None
    assert (await driver.say("I restarted the server")).reason == "done"
    assert driver.agent.model.window == 1_000_000


async def test_instructions_past_the_trigger_do_not_compact_for_ever(start, script, root):
    (root / "AGENTS.md").write_text(prose(13_500))
    driver = await start(context_window=LIMIT)
    await fill(driver, script, 10, 50)
    assert len(script.summary_requests) <= 3


@pytest.mark.parametrize("known", [True, False])
async def test_a_message_that_cannot_fit_spares_the_history_and_the_next_message(
    start, script, server, known
):
    server.window = LIMIT
    driver = await start(**{"context_window": LIMIT} if known else {})
    await fill(driver, script, 1, 100)
    ended = await driver.say(prose(3 * LIMIT))
    assert ended.reason == "prompt_too_long" and "your message" in ended.text
    assert (await driver.say("never mind")).reason == "done"
    assert "turn0x1" in sent(script.requests[-1])


async def test_a_server_that_always_says_too_long_is_not_asked_for_ever(start, script, server):
    driver = await start()
    await fill(driver, script, 2, 100)
    healthy = server.respond
    limit(server, WITHOUT["bedrock"], most=0)
    assert (await driver.say("more")).reason == "prompt_too_long" and len(server.requests) < 12
    server.respond = healthy
    assert (await driver.say("more")).reason == "done" and driver.agent.model.window == 1_000_000


async def test_a_window_that_fills_during_a_reply_is_compacted_before_going_on(start, script):
    driver = await start()
    await fill(driver, script, 4, 4_500)
    script.add(Reply([say("It beg")], stop_reason="model_context_window_exceeded"), "ins.")
    assert (await driver.say("more")).text == "It begins." and driver.layers


async def test_silent_truncation_is_noticed_from_usage(start, monkeypatch):
    long, cut = (
        answering(prose(12_000), input_tokens=3_500, output_tokens=12_000),
        answering("?", input_tokens=8_192),
    )
    with raw_server(long, cut, cut, answering("Seen whole.")) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        driver = await start(model="local")
        await driver.say("talk")
        assert (await driver.say("more")).text == "Seen whole."
    assert "silently cut" in driver.notices and driver.agent.model.window == 8_192 and driver.layers


async def test_usage_that_leaves_out_the_cache_is_not_taken_for_truncation(start, monkeypatch):
    counts = [3_500, 3_000, 1, 3_000]
    with raw_server(*(answering("Yes.", input_tokens=count) for count in counts)) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        driver = await start(model="local")
        for words in ("talk", prose(3_000), prose(3_000)):
            assert (await driver.say(words)).reason == "done"
    assert len(server.seen) == 4 and driver.agent.model.window == 200_000 and not driver.layers
