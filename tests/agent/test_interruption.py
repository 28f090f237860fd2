"""Esc, or closing, at any point."""

import asyncio
import threading
from itertools import count

import pytest

from agent.conversations import find
from agent.events import Streamed, ToolProgress, TurnEnded
from agent.transcript import TranscriptError
from bench.testbed import ApiError, Reply, call, say
from compaction.records import Reply as Recorded
from compaction.records import Result
from tests.agent.faults import bash, fill, prose
from tests.driver import extends, refusals, sent


async def test_after_any_event_of_a_turn_the_conversation_goes_on(start, script, server, root):
    (root / "a.txt").write_text("text")
    driver = await start()
    for number in count(1):
        reads = [call("Read", file_path="a.txt"), call("Glob", pattern="*.txt")]
        script.steps.clear()
        script.add(
            Reply(
                [say("Looking."), *reads, call("Bash", command=f"echo {number} >> ran")], thinking_tokens=20
            ),
            ApiError("Overloaded", 529, headers={"retry-after": "0"}),
            call("Task", prompt="Report."),
        )
        driver.agent.submit("work")
        seen = count(1)
        last = await driver.until(object, lambda event: next(seen) == number or isinstance(event, TurnEnded))  # noqa: B023
        if isinstance(last, TurnEnded):
            break
        driver.agent.interrupt()
        assert (await driver.until(TurnEnded)).reason in ("interrupted", "done")
        driver.agent.take_back()
    calls = [
        block.id for reply in driver.records(Recorded) for block in reply.blocks if hasattr(block, "input")
    ]
    assert calls == [result.call for result in driver.records(Result)]
    ran = (root / "ran").read_text().split()
    assert number > 20 and len(ran) == len(set(ran)) and set(refusals(server)) == {"Overloaded"}
    assert not driver.layers


async def test_a_call_interrupted_as_it_streams_is_dropped_whole_and_compaction_still_works(
    start, script, server, root
):
    driver = await start()
    await fill(driver, script, 2, 2_000)
    script.add(Reply([say("Writing."), call("Write", file_path="a", content="b")], 20, breaks="stall"))
    driver.agent.submit("write")
    await driver.until(Streamed, lambda event: event.kind == "call")
    driver.agent.interrupt()
    await driver.until(TurnEnded)
    assert driver.agent.gauge().cache_until  # The request was cached all the same.
    await driver.say("go on")
    assert "Writing." in sent(server.requests[-1]) and "tool_use" not in sent(server.requests[-1])
    await driver.compact()
    assert (await driver.say("go on")).reason == "done"
    assert driver.layers == ["compact"] and not refusals(server) and not (root / "a").exists()


async def test_an_interrupted_command_is_recorded_with_its_output(start, script, server):
    script.add([call("Bash", command="echo be''gun; sleep 60"), call("Bash", command="touch never")])
    driver = await start()
    driver.agent.submit("work")
    await driver.until(ToolProgress)
    driver.agent.interrupt()
    await driver.until(TurnEnded)
    await driver.say("go on")
    assert "begun" in sent(server.requests[-1]) and "Not run" in sent(server.requests[-1])


async def test_an_interrupted_summary_leaves_the_history_as_it_was(start, script, server):
    asked = threading.Event()
    script.summary = Reply([say(prose(50))], hold=asked.set, breaks="stall")
    driver = await start()
    await fill(driver, script, 2, 2_000)
    driver.agent.compact()
    await asyncio.to_thread(asked.wait, 30)
    driver.agent.interrupt()
    assert (await driver.until(TurnEnded)).reason == "interrupted"
    await driver.say("go on")
    assert extends(script.requests[-1], script.requests[-2]) and not driver.layers


async def test_closing_twice_is_safe_and_nothing_is_appended_afterwards(start, script, server):
    script.add(bash("echo begun; sleep 60"))
    driver = await start()
    agent = driver.agent
    agent.submit("work")
    await driver.until(ToolProgress)
    await asyncio.gather(agent.close(), agent.close())
    await agent.close()
    log = find(agent.id).read_bytes()
    assert b"Interrupted while it ran" in log
    agent.set_mode("plan")
    agent.submit("too late")
    while agent.busy:
        await asyncio.sleep(0.01)
    with pytest.raises(TranscriptError, match="closed"):
        agent._conversation.note("late", "A note.")
    assert find(agent.id).read_bytes() == log and len(server.requests) == 1
