"""The six hooks, through the loop."""

import json
import shlex
from pathlib import Path

from agent.events import Question
from bench.testbed import call
from tests.arranging import NO_RULES, long_answer, results
from tests.driver import refusals, sent


def hooks(**commands):
    return {event: [{"hooks": [{"command": command}]}] for event, command in commands.items()}


def prints(**specific):
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': specific}))}"


async def test_each_event_fires_in_order_with_its_fields(start, script, root):
    events = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "PreCompact", "PostCompact"]
    script.add(call("Write", file_path="a.txt", content="x"), long_answer())
    driver = await start(hooks=hooks(**dict.fromkeys(events, "cat >> heard")))
    await driver.say("go")
    await driver.compact("the schema")
    heard = [json.loads(line) for line in (root / "heard").read_text().splitlines()]
    assert [message["hook_event_name"] for message in heard] == events
    prompt, before, after, stop, compacting, compacted = heard
    assert prompt["prompt"] == "go" and prompt["session_id"] == driver.agent.id
    assert before["tool_input"] == after["tool_input"] == {"file_path": str(root / "a.txt"), "content": "x"}
    assert not after["tool_response"]["is_error"] and not stop["stop_hook_active"]
    assert (compacting["trigger"], compacting["custom_instructions"]) == ("manual", "the schema")
    assert "nothing is left open" in compacted["compact_summary"] and Path(stop["transcript_path"]).is_file()


async def test_what_hooks_say_reaches_the_model(start, script, server):
    script.add([call("Bash", command="true"), call("Bash", command="true")], long_answer())
    said = hooks(
        UserPromptSubmit="echo On branch main.",
        PreToolUse=prints(additionalContext="Mind the cache."),
        PostToolUse="echo Lint failed. >&2; exit 2",
        PreCompact="echo Keep the ticket number.",
        PostCompact=prints(additionalContext="The ticket is 7."),
    )
    driver = await start(hooks=said)
    await driver.say("go")
    await driver.compact()
    await driver.say("next")
    assert all(
        words in sent(script.requests[1]) for words in ("On branch main.", "Mind the cache.", "Lint failed.")
    )
    assert "Keep the ticket number." in sent(script.summary_requests[0])
    assert "The ticket is 7." in sent(script.requests[2]) and not refusals(server)


async def test_blocking_refuses_a_prompt_a_call_and_a_compaction(start, script, root):
    script.add(call("Bash", command="touch m"), long_answer())
    no = "echo Not today. >&2; exit 2"
    driver = await start(
        hooks=hooks(UserPromptSubmit=f"grep -q forbidden || exit 0; {no}", PreToolUse=no, PreCompact=no)
    )
    await driver.say("forbidden words")
    await driver.say("go")
    await driver.compact()
    assert "forbidden" not in sent(script.requests[0]) and "Not today." in results(script.requests[1])[0]
    assert driver.notices.count("Not today.") == 2 and not driver.layers and not (root / "m").exists()


async def test_a_hook_may_rewrite_and_allow_a_call_but_not_past_a_deny_rule(start, script, root):
    rewriting = hooks(PreToolUse=prints(permissionDecision="allow", updatedInput={"command": "touch safe"}))
    for rules, made in (({"deny": ["Bash(touch safe)"]}, []), (NO_RULES, ["safe"])):
        script.add(call("Bash", command="touch risky"), "Done.")
        driver = await start(hooks=rewriting, permissions=rules)
        await driver.say("go")
        assert [path.name for path in root.iterdir()] == made and not driver.seen(Question)


async def test_a_stop_hook_sends_the_model_back_but_not_for_ever(start, script):
    driver = await start(hooks=hooks(Stop="echo Run the tests. >&2; exit 2"))
    assert (await driver.say("go")).reason == "done"
    assert "Run the tests." in sent(script.requests[1]) and len(script.requests) < 12


async def test_a_hook_that_ends_the_turn_in_a_subtask_ends_the_parents_too(start, script, server):
    script.add(call("Task", prompt="build"), call("Bash", command="true"))
    halt = {"command": """echo '{"continue": false, "stopReason": "Frozen."}'"""}
    driver = await start(hooks={"PreToolUse": [{"matcher": "Bash", "hooks": [halt]}]})
    ended = await driver.say("go")
    assert (ended.reason, ended.text, len(script.requests)) == ("interrupted", "Frozen.", 2)
    assert (await driver.say("next")).reason == "done" and not refusals(server)
