"""Tool calls, from a reply to their results."""

import pytest

from agent.events import ToolProgress, ToolStarted, TurnEnded
from agent.setup.settings import SettingsError
from bench.testbed import call, raw_call
from compaction.records import Result
from tests.arranging import results, tool_names, write
from tests.conftest import DUMMY_KEY
from tests.driver import refusals, sent


async def test_changes_run_in_order_and_results_keep_the_order_of_the_calls(start, script, root):
    script.add(
        [
            call("Write", file_path="a.txt", content="one\n"),
            call("Read", file_path="a.txt"),
            call("Glob", pattern="*.txt"),
            call("Edit", file_path="a.txt", old_string="one", new_string="two"),
            call("Bash", command="cat a.txt"),
        ]
    )
    await (await start()).say("go")
    _, read, found, _, printed = results(script.requests[1])
    assert ("one" in read, found, printed) == (True, "a.txt", "two")


async def test_a_bad_call_gets_an_error_that_says_what_to_do(start, script, server):
    script.add(
        [call("Teleport"), call("Read"), raw_call("Bash", '{"command": '), call("Bash", command="echo ok")]
    )
    ended = await (await start()).say("go")
    unknown, incomplete, malformed, fine = results(script.requests[1])
    assert "Use one of: Read" in unknown and "file_path" in incomplete and "not a valid JSON" in malformed
    assert (fine, ended.reason, refusals(server)) == ("ok", "done", [])


async def test_an_interruption_answers_every_call_and_the_model_is_told(start, script, server, root):
    script.add([call("Bash", command="echo begun; sleep 60"), call("Bash", command="touch later")])
    driver = await start()
    driver.agent.submit("go")
    await driver.until(ToolProgress)
    driver.agent.interrupt()
    assert (await driver.until(TurnEnded)).reason == "interrupted"
    await driver.restart()
    await driver.say("something else")
    running, waiting = results(script.requests[1])
    assert "partly done" in running and "begun" in running and "Not run" in waiting
    assert sent(script.requests[1]).count("The user interrupted") == 1
    assert not (root / "later").exists() and not refusals(server)


async def test_results_that_are_too_large_together_go_to_disk(start, script, root):
    write(root, "big.txt", "a line of ordinary words\n" * 900)
    script.add([call("Bash", command=f"cat big.txt; echo {number}") for number in range(20)])
    driver = await start()
    await driver.say("go")
    assert sum(
        "<persisted-output>" in text for text in results(script.requests[1])
    ) >= 10 and driver.layers == ["budget"]
    script.add(call("Read", file_path=driver.records(Result)[-1].spilled, offset=901))
    await driver.say("read the end")
    assert "19" in results(script.requests[-1])[0]


async def test_the_key_reaches_no_command_request_or_file_of_ours(start, script, root, isolated):
    write(root, "leak.txt", f"key={DUMMY_KEY}\n" * 2_000)
    script.add(
        [
            call("Bash", command="env"),
            call("Bash", command="cat leak.txt"),
            call("Read", file_path="leak.txt"),
        ]
    )
    driver = await start()
    await driver.say(f"my key is {DUMMY_KEY}")
    assert "ANTHROPIC_API_KEY" not in results(script.requests[1])[0]
    assert DUMMY_KEY not in sent(script.requests[1]) + repr(driver.events)
    files = [path for path in isolated.rglob("*") if path.is_file()]
    assert any(path.parent.name == "output" for path in files)
    assert not any(DUMMY_KEY.encode() in path.read_bytes() for path in files)


async def test_only_the_chosen_tools_are_offered_or_run(start, script, root):
    script.add(call("Bash", command="touch m"))
    driver = await start(tools=["Read", "Grep", "Glob"], permissions={"deny": ["Glob"]})
    await driver.say("go")
    assert tool_names(script.requests[0]) == ["Read", "Grep"]
    assert not driver.seen(ToolStarted) and not (root / "m").exists()


async def test_choosing_an_unknown_tool_names_the_known_ones(start):
    with pytest.raises(SettingsError, match=r"--tools names 'Reed'.*Read, Write"):
        await start(tools=["Bash", "Reed"])
