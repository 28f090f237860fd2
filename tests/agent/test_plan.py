"""Plan mode, and all that must outlast a long conversation beside it."""

from agent.events import Answer, Question
from bench.testbed import call, say
from tests.arranging import SAMPLE_SERVER, long_answer, results, thinking, write
from tests.driver import refusals, sent

PLAN = "# Split the parser\n1. Move the lexer out."


async def test_nothing_changes_until_a_plan_is_approved(start, script, root):
    script.add(
        call("Write", file_path="early.txt", content="x"), call("ExitPlanMode", plan="Rewrite it all.")
    )
    script.add(call("ExitPlanMode", plan=PLAN), call("Write", file_path="late.txt", content="x"))
    driver = await start(permission_mode="plan")
    driver.answers = [Answer("no", "Too much."), Answer("once")]
    await driver.say("plan it")
    assert "Plan mode is on" in sent(script.requests[0])
    assert [question.preview for question in driver.seen(Question)] == ["Rewrite it all.", PLAN]
    assert [path.name for path in root.iterdir()] == ["late.txt"]
    assert driver.agent.permissions.mode == "default" and "no longer applies" in sent(script.requests[-1])


async def test_plan_mode_outlives_a_restart(start, script, root):
    driver = await start()
    driver.agent.set_mode("plan")
    await driver.say("think")
    await driver.restart()
    script.add(call("Write", file_path="a.txt", content="x"))
    await driver.say("go on")
    assert "Plan mode allows no changes" in results(script.requests[-1])[0] and not (root / "a.txt").exists()


async def test_the_whole_set_up_works_after_five_compactions_and_a_restart(start, script, server, root):
    write(root, "AGENTS.md", "Never push to main.")
    write(root, "lexer/AGENTS.md", "Tokens are frozen.")
    write(root, "lexer/core.py", "pass\n")
    write(root, ".claude/skills/tidy/SKILL.md", "---\ndescription: Tidy\n---\nSort the imports first.")
    todos = [{"content": "Move the lexer", "status": "in_progress"}]
    script.add(
        thinking(call("Skill", skill="tidy"), call("Read", file_path="lexer/core.py")),
        thinking(call("ExitPlanMode", plan=PLAN)),
        thinking(call("TodoWrite", todos=todos), call("mcp__sample__echo", text="before")),
    )
    driver = await start(mcp_servers={"sample": SAMPLE_SERVER}, permissions={"allow": ["mcp__sample"]})
    driver.agent.set_mode("plan")
    driver.answers = [Answer("once")]
    await driver.say("Split the parser, and keep the old names.")
    assert results(script.requests[-1])[1] == "before"
    for round in range(5):
        script.add(thinking(say(long_answer())))
        await driver.say(f"Round {round}.")
        await driver.compact()
    await driver.restart()
    script.add(thinking(call("mcp__sample__echo", text="after")))
    await driver.say("Go on.")

    shown = sent(script.requests[-1])
    kept = ["Never push to main.", "Tokens are frozen.", "Sort the imports first.", "Move the lexer out."]
    for words in [*kept, "[>] Move the lexer", "keep the old names."]:
        assert shown.count(words) == 1, words
    assert results(script.requests[-1]) == ["after"] and "detail detail" not in shown
    assert driver.agent.todos[0].content == "Move the lexer" and driver.agent.permissions.mode == "default"
    assert driver.layers == ["compact"] * 5 and not refusals(server)
