"""Instructions and skills, as the model is sent them."""

import pytest

from agent.events import Question
from bench.testbed import call, say
from compaction.records import Prompt, Setup
from tests.arranging import NO_RULES, long_answer, results, thinking, tool_names, write
from tests.driver import extends, refusals, sent

SKILL = "---\ndescription: Cut a release\n---\nTag version $ARGUMENTS, then announce it."


async def test_the_system_prompt_and_every_tool_take_under_4000_tokens(start, script, server):
    driver = await start()
    await driver.say("hi")
    assert {"Task", "WebSearch", "ExitPlanMode"} <= set(tool_names(script.requests[0]))
    assert server.exchanges[0].tokens < 4_000
    assert (
        driver.records(Setup)[0].tokens * 1.5 < 4_000
    )  # Claude counts about half as much again as tiktoken.


async def test_changed_instructions_break_neither_the_cache_nor_thinking(start, script, server, root):
    write(root, "AGENTS.md", "Indent with tabs. @style.md")
    write(root, "style.md", "No semicolons.")
    script.add(thinking(say(long_answer())), thinking(say("Two.")))
    driver = await start()
    await driver.say("one")
    write(root, "AGENTS.md", "Indent with spaces.")
    await driver.say("two")
    await driver.compact()
    await driver.say("three")
    first, second, third = script.requests
    assert "Indent with tabs" in sent(first) and "No semicolons" in sent(first)
    assert extends(second, first) and '"thinking"' in sent(second) and "Indent with spaces" in sent(second)
    assert "Indent with spaces" in sent(third)
    assert "Indent with tabs" not in sent(third) and "No semicolons" not in sent(third)
    assert not refusals(server)


async def test_nested_instructions_come_once_and_are_kept_up_to_date(start, script, root):
    write(root, "api/AGENTS.md", "Version every route. @routes.md")
    write(root, "api/routes.md", "Routes are plural.")
    write(root, "api/app.py", "pass\n")
    script.add(call("Read", file_path="api/app.py"), "Read.", call("Read", file_path="api/app.py"))
    driver = await start()
    await driver.say("look")
    await driver.restart()
    await driver.say("again")
    assert "Version every route" not in sent(script.requests[0])
    assert sent(script.requests[-1]).count("Routes are plural") == 1
    assert "no longer applies" not in sent(script.requests[-1])
    write(root, "api/routes.md", "Routes are singular.")
    await driver.say("and now")
    assert "Routes are singular" in sent(script.requests[-1])


async def test_nested_instructions_come_again_after_a_rewind(start, script, root):
    write(root, "api/AGENTS.md", "Version every route.")
    write(root, "api/app.py", "pass\n")
    driver = await start()
    for _ in range(2):
        script.add(call("Read", file_path="api/app.py"), "Read.")
        await driver.say("look")
        assert sent(script.requests[-1]).count("Version every route") == 1
        await driver.agent.history.rewind(driver.records(Prompt)[-1].id)


async def test_a_skill_costs_a_line_until_it_is_loaded(start, script, root):
    write(root, ".claude/skills/release/SKILL.md", SKILL)
    script.add(call("Skill", skill="release", args="2.0"))
    await (await start()).say("ship it")
    assert "Cut a release" in sent(script.requests[0]) and "Tag version" not in sent(script.requests[0])
    assert "Tag version 2.0" in results(script.requests[1])[0]


@pytest.mark.parametrize("path", [".agents/skills/release/SKILL.md", ".claude/commands/release.md"])
async def test_a_slash_command_sent_before_discovery_is_expanded(start, script, root, path):
    write(root, path, SKILL)
    driver = await start()
    driver.agent.warm_up()
    await driver.say("/release 2.0")
    assert "Tag version 2.0, then" in sent(script.requests[0])
    assert driver.records(Prompt)[0].typed == "/release 2.0"


async def test_the_users_skills_are_free_to_read_but_nothing_beside_them(start, script, isolated):
    write(isolated, "dotfiles/linked/SKILL.md", SKILL)
    write(isolated, ".claude/skills/own/SKILL.md", SKILL)
    (isolated / ".claude/skills/linked").symlink_to(isolated / "dotfiles/linked")
    names = [".claude/skills/own/notes.md", ".claude/skills/linked/notes.md", "dotfiles/notes.md"]
    script.add([call("Read", file_path=str(write(isolated, name, "the notes"))) for name in names])
    driver = await start(permissions=NO_RULES)
    await driver.say("go")
    assert ["the notes" in text for text in results(script.requests[1])] == [True, True, False]
    assert len(driver.seen(Question)) == 1
