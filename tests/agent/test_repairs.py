"""A request that is refused for something in it is mended once. One refused for anything else is left alone."""

import asyncio
import base64
import json
import sys
from collections import Counter

import pytest

from bench.testbed import ApiError, Reply, call, say
from compaction.records import Choice, Result
from tests.agent.faults import bash, fill, holds, picture, refuse_when
from tests.agent.setup import mcp_server
from tests.driver import extends, refusals, sent

RED, BLUE = picture("red"), picture("blue")


async def stays_mended(driver, server):
    """The next request is not refused again, in this run or the next."""
    refused = len(refusals(server))
    assert (await driver.say("next")).reason == "done"
    await driver.restart()
    assert (await driver.say("and after a restart")).reason == "done"
    assert refused and len(refusals(server)) == refused
    assert extends(server.requests[-1], server.requests[-2])


@pytest.mark.parametrize(
    "error",
    [
        ApiError("messages.4.content.0.tool_result.content.1.image.source.base64: invalid data"),
        ApiError("Could not process image"),
        ApiError("image input is not supported - hint: you may need to provide the mmproj", 500),
        ApiError("Malformed input request, please reformat your input and try again."),
    ],
)
async def test_a_rejected_image_goes_and_an_accepted_one_stays(start, script, server, root, error):
    (root / "blue.png").write_bytes(base64.b64decode(BLUE.data))
    refuse_when(server, lambda request: sent(request).count('"type": "image"') > 1, error)
    script.add("Red.", call("Read", file_path="blue.png"), "I cannot see it.")
    driver = await start()
    await driver.say("look", media=[RED])
    assert (await driver.say("read blue.png")).text == "I cannot see it."
    assert driver.layers == ["repair"] and RED.data in sent(server.requests[-1])
    assert "image or PDF was removed" in sent(server.requests[-1])
    await stays_mended(driver, server)


async def test_a_web_page_named_as_an_image_is_never_sent_as_one(start, script, server, root):
    (root / "a.png").write_text("<html>Not found</html>")
    script.add(call("Read", file_path="a.png"))
    driver = await start()
    assert (await driver.say("read it")).reason == "done"
    assert driver.records(Result)[0].is_error and '"type": "image"' not in sent(server.requests[-1])


async def test_too_many_bytes_sheds_the_old_images_first(start, server):
    both = ApiError("Request exceeds the maximum size", 413, "request_too_large")
    refuse_when(server, lambda request: RED.data in sent(request) and BLUE.data in sent(request), both)
    driver = await start()
    await driver.say("look", media=[RED])
    assert (await driver.say("and this", media=[BLUE])).reason == "done"
    assert BLUE.data in sent(server.requests[-1]) and driver.layers == ["repair"]
    await stays_mended(driver, server)


async def test_too_many_bytes_of_text_is_compacted(start, script, server):
    driver = await start()
    await fill(driver, script, 4, 4_000)
    refuse_when(
        server, holds('"role": "assistant", "content": [{"type": "text", "text": "turn0'), ApiError("", 413)
    )
    assert (await driver.say("more")).reason == "done"
    assert driver.layers == ["reactive compact"]


async def test_rejected_thinking_and_a_rejected_image_are_mended_in_one_boundary(start, script, server):
    script.add(Reply([say("Thought.")], thinking_tokens=100))
    driver = await start()
    await driver.say("think")
    refuse_when(server, holds(RED.data), ApiError("Could not process image"))
    stale = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
    refuse_when(server, holds('"type": "thinking"'), ApiError(stale))
    assert (await driver.say("look", media=[RED])).reason == "done"
    assert driver.layers == ["repair"] and "Thought." in sent(server.requests[-1])
    assert "thinking" in server.requests[-1]  # New thinking is still asked for.
    await stays_mended(driver, server)


async def test_every_layer_in_the_middle_of_a_tool_loop_keeps_thinking_valid(start, script, server):
    steps = [bash(f"seq {n}000 {n}{900 if n % 9 else 999_9}", thinking_tokens=200) for n in range(1, 31)]
    steps[4] = Reply([call("Grep", pattern="nowhere")], thinking_tokens=50)
    steps[20] = Reply([call("Compact")], thinking_tokens=50)
    script.add(*steps)
    driver = await start(context_window=20_000)
    assert (await driver.say("count")).reason == "done"
    assert len(set(driver.layers)) >= 3 and "repair" not in driver.layers and not refusals(server)


@pytest.mark.parametrize(
    ("key", "complaint"),
    [
        ("task_budget", "Unexpected value(s) `task-budgets-2026-03-13` for the `anthropic-beta` header."),
        ("task_budget", "invalid beta flag"),
        ("effort", "output_config.effort: Extra inputs are not permitted"),
        ("display", "thinking.adaptive.display: Extra inputs are not permitted"),
        ("cache_control", "system.0.cache_control: Extra inputs are not permitted"),
        ("thinking", "adaptive thinking is not supported on this model"),
    ],
)
async def test_a_rejected_parameter_is_left_out_and_no_other(start, server, key, complaint):
    refuse_when(server, lambda request: f'"{key}":' in json.dumps(request), ApiError(complaint))
    driver = await start(task_budget=50_000, effort="high")
    assert (await driver.say("hello")).reason == "done"
    assert [choice.name.split()[0] for choice in driver.records(Choice) if choice.value == "rejected"] == [
        key
    ]
    assert key in driver.notices and not driver.layers
    await stays_mended(driver, server)


async def test_an_mcp_tool_with_a_rejected_schema_is_left_out_and_no_other(start, server):
    def names(request):
        return [tool["name"] for tool in request["tools"]]

    def complaint(request):
        return ApiError(
            f"tools.{names(request).index('mcp__s__echo')}.custom.input_schema: JSON schema is invalid"
        )

    refuse_when(server, lambda request: "mcp__s__echo" in names(request), complaint)
    driver = await start(mcp_servers={"s": {"command": sys.executable, "args": ["-S", mcp_server.__file__]}})
    driver.agent.mcp.start()
    async with asyncio.timeout(30):
        while driver.agent.mcp.status()[0].state == "connecting":
            await asyncio.sleep(0.01)
    for _ in range(2):
        assert (await driver.say("hello")).reason == "done"
    assert set(names(server.requests[0])) - set(names(server.requests[-1])) == {"mcp__s__echo"}
    assert len(refusals(server)) == 1 and "mcp__s__echo" in driver.notices


async def test_one_rejected_effort_does_not_rule_out_another(start, server):
    refuse_when(
        server, lambda request: request.get("output_config") == {"effort": "max"}, ApiError("bad effort")
    )
    driver = await start(effort="max")
    await driver.say("hello")
    driver.agent.set_effort("low")
    await driver.say("again")
    assert server.requests[-1]["output_config"] == {"effort": "low"}


async def test_a_lower_output_limit_is_learnt(start, server):
    error = ApiError("max_tokens: 64000 > 3000, which is the maximum allowed for claude-opus-4-5-20251101")
    refuse_when(server, lambda request: request["max_tokens"] > 3000, error)
    driver = await start(model="claude-opus-4-5")
    await driver.say("hello")
    assert server.requests[-1]["max_tokens"] == 3000
    assert "thinking" not in server.requests[-1]  # Its budget would not fit under that.
    await stays_mended(driver, server)


@pytest.mark.parametrize(
    ("step", "error", "spared"),
    [
        (bash("echo POI''SON"), ApiError("Request blocked"), "echo POI"),
        (
            bash("echo POI''SON"),
            ApiError(status=403, body="<html>Blocked by the firewall</html>"),
            "echo POI",
        ),
        (bash("echo POI''SON"), ApiError("messages.4.content.0: not allowed"), "echo POI"),
        (bash("echo fi''ne # POISON"), ApiError("Request blocked"), "fine"),
        ([{"type": "POISON"}, call("Bash", command="echo fi''ne")], ApiError("Unknown input tag"), "fine"),
    ],
)
async def test_one_bad_item_is_set_aside_and_nothing_else(start, script, server, step, error, spared):
    refuse_when(server, holds("POISON"), error)
    script.add("An earlier answer.", step)
    driver = await start()
    await driver.say("first")
    assert (await driver.say("work")).reason == "done"
    assert spared in sent(server.requests[-1]) and "An earlier answer." in sent(server.requests[-1])
    await stays_mended(driver, server)


async def test_a_rejected_prompt_does_not_block_the_next(start, script, server):
    refuse_when(server, holds("POISON"), ApiError("Request blocked"))
    script.add("An earlier answer.")
    driver = await start()
    await driver.say("first")
    assert (await driver.say("POISON")).text == "The server refused the request: Request blocked"
    assert (await driver.say("something else")).reason == "done"
    assert "An earlier answer." in sent(server.requests[-1])


async def test_what_the_model_declines_runs_nothing_and_does_not_block_the_next(start, script, server, root):
    def declines(request):
        return bash("touch ran", stop_reason="refusal") if "POISON" in sent(request) else "Gladly."

    script.add(declines, declines, declines)
    driver = await start()
    assert (await driver.say("POISON")).reason == "refusal"
    assert (await driver.say("something else")).text == "Gladly."
    assert not (root / "ran").exists()


async def test_a_refusal_with_another_cause_changes_nothing_however_it_is_worded(start, script, server):
    script.add(bash("echo result", thinking_tokens=50), "Answered.")
    driver = await start(effort="high")
    await driver.say("look", media=[RED])
    accepted, choices, healthy = server.requests[-1], driver.records(Choice), server.respond
    complaints = ["Workspace archived", "See the image policy document", "thinking block store is down"]
    for complaint in [*complaints, "max_tokens quota is off", "messages.1: effort is throttled"]:
        refuse_when(server, lambda request: True, ApiError(complaint))
        before = len(server.requests)
        assert complaint in (await driver.say(complaint, media=[BLUE])).text
        assert len(server.requests) - before < 20
    server.respond = healthy
    assert (await driver.say("now")).reason == "done"
    assert extends(server.requests[-1], accepted) and not driver.layers and driver.records(Choice) == choices
    assert Counter(sent(server.requests[-1]).split('"'))[BLUE.data] == 5


async def test_one_unexplained_refusal_is_asked_again_before_anything_is_blamed(start, script, server):
    script.add(bash("echo result"), ApiError("Something went wrong"))
    driver = await start()
    assert (await driver.say("work")).reason == "done"
    assert server.requests[-1] == server.requests[-2] and not driver.layers
