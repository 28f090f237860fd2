"""What the user sends while the agent is busy."""

import asyncio
import threading

import pytest

from agent.events import Streamed, ToolProgress, TurnEnded
from bench.testbed import ApiError, Reply, call, say
from compaction.records import Prompt
from tests.arranging import long_answer, write
from tests.driver import refusals, sent

WAIT = "echo waiting; until [ -e go ]; do sleep 0.02; done"


def once_and_in_order(request, *texts):
    shown = sent(request)
    return all(shown.count(text) == 1 for text in texts) and list(texts) == sorted(texts, key=shown.index)


async def busy(start, script):
    script.add(call("Bash", command=WAIT))
    driver = await start()
    driver.agent.submit("alpha")
    await driver.until(ToolProgress)
    return driver


async def test_messages_are_delivered_at_the_next_step_unless_taken_back(start, script, root):
    driver = await busy(start, script)
    driver.agent.submit("regretted")
    assert driver.agent.take_back() == ["regretted"]
    driver.agent.submit("beta")
    driver.agent.submit("gamma")
    assert driver.agent.queued == ["beta", "gamma"]
    write(root, "go", "")
    await driver.until(TurnEnded)
    assert len(script.requests) == 2 and once_and_in_order(script.requests[1], "alpha", "beta", "gamma")
    assert "regretted" not in sent(script.requests[1]) and not driver.agent.busy
    assert [prompt.steering for prompt in driver.records(Prompt)] == [False, True, True]


async def test_a_message_that_misses_the_last_step_starts_a_turn(start, script):
    script.add(Reply([say("An answer. " * 40)], pace=0.02), "Another.")
    driver = await start()
    driver.agent.submit("alpha")
    await driver.until(Streamed)
    await driver.say("beta")
    assert (await driver.until(TurnEnded)).text == "Another."
    assert once_and_in_order(script.requests[1], "alpha", "An answer. " * 40, "beta")


@pytest.mark.parametrize(
    "summary", ["<summary>Notes.</summary>", ApiError("Refused")], ids=["works", "fails"]
)
async def test_messages_wait_for_a_compaction_whatever_comes_of_it(start, script, summary):
    script.summary = summary
    script.add(long_answer())
    driver = await start()
    await driver.say("alpha")
    driver.agent.compact()
    driver.agent.submit("beta")
    await driver.say("gamma")
    await driver.until(TurnEnded)
    assert len(script.requests) == 2 and once_and_in_order(script.requests[1], "alpha", "beta", "gamma")


async def test_a_message_sent_straight_after_an_interruption_is_answered(start, script, server):
    driver = await busy(start, script)
    driver.agent.interrupt()
    assert (await driver.say("beta")).reason == "interrupted"
    assert (await driver.until(TurnEnded)).reason == "done"
    assert once_and_in_order(script.requests[1], "alpha", "The user interrupted", "beta") and not refusals(
        server
    )


async def test_the_model_is_told_of_an_interruption_before_it_had_said_anything(start, script, server):
    release = threading.Event()
    script.add(Reply([say("Late.")], breaks="stall", break_at=0, hold=release.set))
    driver = await start()
    driver.agent.submit("alpha")
    await asyncio.to_thread(release.wait, 20)
    driver.agent.interrupt()
    await driver.until(TurnEnded)
    await driver.say("beta")
    assert once_and_in_order(script.requests[1], "alpha", "The user interrupted", "beta") and not refusals(
        server
    )


async def test_a_command_before_the_first_prompt_is_sent_and_saved(start, script):
    driver = await start(permissions={"deny": ["Bash"]}, context_window=8_192)
    driver.agent.shell("echo $((6 * 7))pears; seq 5000")
    await driver.say("alpha")
    await driver.until(TurnEnded)
    await driver.restart()
    await driver.say("beta")
    assert once_and_in_order(script.requests[-1], "<persisted-output>", "42pears", "alpha", "beta")


async def test_a_waiting_command_can_be_taken_back(start, script, root):
    driver = await busy(start, script)
    driver.agent.shell("touch unwanted")
    driver.agent.compact("tests")
    assert driver.agent.take_back() == ["!touch unwanted", "/compact tests"]
    (root / "go").touch()
    await driver.until(TurnEnded)
    assert not driver.agent.busy
