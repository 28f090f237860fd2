"""MCP servers, through the loop."""

from agent.events import Question
from bench.testbed import call, say
from tests.arranging import NO_RULES, SAMPLE_SERVER, long_answer, results, thinking, tool_names, write
from tests.driver import extends, refusals, sent

SILENT_SERVER = {"command": "sleep", "args": ["600"]}
ALLOWED = {"allow": ["mcp__sample"]}


async def test_a_first_run_reaches_a_server_that_is_still_starting_and_waits_for_no_other(
    start, script, root
):
    hold = write(root, "hold", "")
    script.add(lambda request: hold.unlink() or call("Mcp", search="say again"))
    script.add(call("Mcp", tool="mcp__sample__echo", arguments={"text": "hello"}))
    driver = await start(mcp_servers={"sample": SAMPLE_SERVER, "asleep": SILENT_SERVER}, permissions=ALLOWED)
    await driver.say("go")
    first, second, third = script.requests
    assert "those of sample, which is starting" in sent(first) and "Mcp" in tool_names(first)
    assert results(second)[0].startswith("mcp__sample__echo") and results(third) == ["hello"]
    assert [server.state for server in driver.agent.mcp.status()] == ["connecting", "connected"]


async def test_a_dead_server_is_reported_once_and_the_work_goes_on(start, script):
    script.add(call("mcp__sample__echo"), call("Glob", pattern="*"))
    dead = {"command": "sh", "args": ["-c", "echo no database >&2"]}
    driver = await start(mcp_servers={"sample": dead}, permissions=ALLOWED)
    assert (await driver.say("go")).reason == "done"
    assert "not available" in results(script.requests[1])[0] and driver.notices.count("no database") == 1


async def test_late_tools_leave_the_cache_alone_until_a_compaction(start, script, server, root):
    hold = write(root, "hold", "")
    script.add(thinking(say(long_answer(3_000))), thinking(say("Two.")))
    driver = await start(mcp_servers={"sample": SAMPLE_SERVER}, permissions=NO_RULES)
    await driver.say("one")
    await driver.say("two")
    hold.unlink()
    await driver.agent.mcp.reconnect("sample")
    script.add(thinking(call("Mcp", tool="mcp__sample__echo", arguments={"text": "hello"})))
    await driver.say("three")
    assert extends(script.requests[3], script.requests[1]) and "mcp__sample__echo" in sent(script.requests[2])
    assert driver.seen(Question)[0].tool == "mcp__sample__echo"
    await driver.compact()
    await driver.say("four")
    assert "mcp__sample__echo" in tool_names(script.requests[-1]) and not refusals(server)


async def test_from_the_second_run_tools_are_offered_at_once_less_those_denied(start, script, root):
    script.add(call("mcp__sample__echo", text="x" * 700_000))
    flags = {
        "mcp_servers": {"sample": SAMPLE_SERVER},
        "permissions": ALLOWED | {"deny": ["mcp__sample__die"]},
    }
    await (await start(**flags)).say("go")
    assert results(script.requests[1])[0].startswith("<persisted-output>")
    write(root, "hold", "")
    script.add(call("Mcp", tool="mcp__sample__die"))
    await (await start(**flags)).say("go")
    offered = tool_names(script.requests[2])
    assert "mcp__sample__echo" in offered and "mcp__sample__die" not in offered
    assert "denies" in results(script.requests[3])[0]
