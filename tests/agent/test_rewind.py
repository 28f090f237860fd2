"""Rewinding, forking, exporting and importing."""

import json
from pathlib import Path

import pytest

from agent.context import Refused
from agent.conversations import delete_conversation
from agent.events import Question
from agent.importing import read_foreign
from agent.importing.adopt import adopt
from bench.testbed import call, say
from compaction.records import Prompt, Result
from tests.arranging import long_answer, results, thinking, write
from tests.driver import extends, refusals, sent


async def writes(driver, script, **files):
    """One turn that writes files. Returns the id of its prompt."""
    script.add([call("Write", file_path=name, content=text) for name, text in files.items()])
    script.add(thinking(say(long_answer())))
    await driver.say(f"write {files}")
    return driver.records(Prompt)[-1].id


def contents(root):
    return {path.name: path.read_text() for path in root.iterdir()}


async def test_a_rewind_crosses_compactions_and_restores_files(start, script, server, root):
    driver = await start()
    await writes(driver, script, a="one")
    second = await writes(driver, script, a="two", b="new")
    as_it_was = script.requests[1]
    for text in ("three", "four"):
        await driver.compact()
        await writes(driver, script, a=text)
    plan = await driver.agent.history.rewind_plan(second)
    assert ([Path(path).name for path in plan.files], plan.conflicts) == (["a", "b"], ())
    assert "two" in await driver.agent.history.rewind(second, plan.files)
    assert contents(root) == {"a": "one"}

    await driver.restart()
    script.add(call("Edit", file_path="a", old_string="one", new_string="uno"))
    await driver.say("another way")
    assert extends(script.requests[-1], as_it_was) and "'two'" not in sent(script.requests[-1])
    assert contents(root) == {"a": "uno"} and driver.layers == ["compact"] * 2 and not refusals(server)
    with pytest.raises(Refused):
        await driver.agent.history.rewind(second)


async def test_an_outside_change_is_a_conflict_and_is_left_alone(start, script, root):
    driver = await start()
    first = await writes(driver, script, after="ours", between="ours", untouched="ours")
    write(root, "between", "theirs")
    script.add(call("Read", file_path="between"))
    await writes(driver, script, between="theirs and ours")
    write(root, "after", "theirs")
    plan = await driver.agent.history.rewind_plan(first)
    assert [Path(path).name for path in plan.conflicts] == ["after", "between"]
    await driver.agent.history.rewind(first, set(plan.files) - set(plan.conflicts))
    assert contents(root) == {"after": "theirs", "between": "theirs and ours"}


async def test_a_second_rewind_can_restore_what_the_first_left(start, script, root):
    driver = await start()
    first, second = await writes(driver, script, a="one"), await writes(driver, script, a="two", b="new")
    await driver.agent.history.rewind(second)
    plan = await driver.agent.history.rewind_plan(first)
    await driver.agent.history.rewind(first, plan.files)
    assert (plan.conflicts, contents(root)) == ((), {})


async def test_a_fork_shares_the_cache_and_keeps_spilled_output_when_the_original_goes(start, script):
    script.add(call("Bash", command="seq 100000 130000"))
    driver = await start()
    await driver.say("count")
    original, spill = driver.agent.id, driver.records(Result)[0]
    fork = await driver.agent.history.fork()
    await driver.agent.close()
    await delete_conversation(original)
    await driver.open(fork)
    script.add(
        [
            call("Read", file_path=spill.spilled, offset=15_001, limit=1),
            call("Grep", pattern="^115000", path=spill.spilled, output_mode="content"),
            call("Recall", query="115000"),
        ]
    )
    await driver.say("look in the middle")
    assert extends(script.requests[2], script.requests[1]) and not driver.seen(Question)
    assert ["115000" in text for text in results(script.requests[-1])] == [True] * 3


async def test_an_export_is_inert_and_overwrites_nothing(start, script, root):
    script.add(call("Bash", command=r"printf '```\n\033[2Jcleared'"), "It printed a fence.")
    driver = await start()
    await driver.say("print")
    await driver.agent.history.export(root / "talk.md")
    text = (root / "talk.md").read_text()
    assert "## You\n\nprint" in text and "It printed a fence." in text and "````\n```" in text
    assert "\x1b" not in text
    with pytest.raises(FileExistsError):
        await driver.agent.history.export(root / "talk.md")


@pytest.mark.parametrize("by_hand", [False, True])
async def test_an_import_far_larger_than_the_window_can_be_continued(
    start, script, server, root, tmp_path, by_hand
):
    messages = [("user", "Port the parser, and never touch vendor/.")]
    for step in range(150):
        output = f"marker{step}x " + "some ordinary output " * 150
        messages += [
            (
                "assistant",
                [{"type": "tool_use", "id": f"t{step}", "name": "Bash", "input": {"command": "make"}}],
            ),
            ("user", [{"type": "tool_result", "tool_use_id": f"t{step}", "content": output}]),
            ("assistant", [say(f"Step {step} is done. " + "And so on. " * 80)]),
            ("user", "Go on."),
        ]
    lines = (
        {"type": role, "uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None}
        | {"message": {"role": role, "id": f"m{n}", "content": content}}
        for n, (role, content) in enumerate(messages)
    )
    id, _ = adopt(read_foreign(write(tmp_path, "theirs.jsonl", "\n".join(map(json.dumps, lines)))), root)
    server.window = 20_000
    driver = await start(context_window=20_000)
    await driver.open(id)
    assert driver.agent.gauge().tokens > 100_000
    if by_hand:
        assert "Compacted" in (await driver.compact()).text
    script.add(call("Recall", query="marker7x"))
    assert (await driver.say("What did step 7 print?")).reason == "done"
    assert (
        "never touch vendor/" in sent(script.requests[-1]) and "marker7x" in results(script.requests[-1])[0]
    )
    assert not refusals(server)
