import json

import pytest

from bench.testbed import call
from tui.commands import COMMANDS


def last_request(script):
    return json.dumps(script.requests[-1]["messages"])


async def test_a_mistake_is_explained_and_keeps_the_draft(foldline, script):
    mistakes = {
        "/compct now": "Did you mean /compact?",
        "/effort huge": "huge is not one of low",
        "/clear everything": "/clear takes no argument.",
        "/pin this": "takes an item's number",
        "/fork": "nothing to fork",
        "/resume nonesuch": "nonesuch",
        "/mcp ghost": "no MCP server named ghost",
        "/remember": "Say what to remember",
        "!": "Type a command after",
    }
    async with foldline(size=(120, 40)) as user:
        for text, explanation in mistakes.items():
            await user.send(text)
            await user.has_draft(text)
            await user.press("ctrl+u")
            await user.has_draft("")
            await user.sees(explanation)
    assert script.requests == []


async def test_a_prompt_may_start_with_a_path(foldline, script):
    texts = ["/etc/nowhere.conf is wrong", "/tmp is full", " /help me"]
    script.add("One.", "Two.", "Three.")
    async with foldline() as user:
        for text, reply in zip(texts, ["One.", "Two.", "Three."], strict=True):
            await user.chat(text, reply)
            assert text in last_request(script)


async def test_custom_commands_are_listed_completed_and_expanded(foldline, root, script):
    (root / ".claude/commands").mkdir(parents=True)
    (root / ".claude/commands/review.md").write_text("Look hard at $ARGUMENTS")
    async with foldline(size=(80, 60)) as user:
        await user.send("/help")
        await user.sees("/review", "Shift+Tab", *(f"/{command.name}" for command in COMMANDS))
        await user.press("escape")
        await user.stops_seeing("The gauge")
        await user.press(*"/rev", "tab")
        await user.chat("the parser", "Done.")
    assert "Look hard at the parser" in last_request(script)


async def test_model_effort_and_theme(foldline, script):
    async with foldline() as user:
        await user.send("/effort low")
        await user.send("/theme light")
        await user.send("/model")
        await user.sees("Type to filter")
        await user.send("opus-4-5")
        await user.until(lambda: "opus-4-5" in user.gauge)
        await user.chat("hello", "Done.")
        assert user.app.theme == "light"
    assert script.requests[0]["model"].startswith("claude-opus-4-5")
    assert script.requests[0]["output_config"]["effort"] == "low"


async def test_an_allowed_rule_can_be_forgotten(foldline, script):
    touch = {"command": "touch a"}
    script.add(call("Bash", **touch), "Finished.", call("Bash", **touch))
    async with foldline() as user:
        await user.send("go")
        await user.is_asked("touch a")
        await user.press("right", "enter")
        await user.sees("Finished.")
        await user.send("/permissions")
        await user.sees("Type to filter")
        await user.send("touch")
        await user.sees("Forgot")
        await user.send("again")
        await user.is_asked("touch a")


async def test_clear_resume_and_fork(foldline, script):
    script.add("About apples.", "About pears.", "In the fork.")
    async with foldline() as user:
        await user.chat("apples", "About apples.")
        first = user.agent.id
        await user.press(*"/clear", "enter", *"pears", "enter")
        await user.sees("About pears.")
        await user.idle()
        assert "apples" not in user.screen + last_request(script)

        await user.send("/resume")
        await user.sees("Resume a conversation")
        await user.send("appl")
        await user.sees("About apples.")
        assert user.agent.id == first

        await user.send("/fork")
        await user.chat("more", "In the fork.")
        assert user.agent.id != first
        assert "About apples." in last_request(script)


async def test_the_picker_at_start_reaches_past_its_first_page(foldline, root, monkeypatch):
    monkeypatch.setattr("tui.commands.conversations.FIRST_LISTINGS", 1)
    async with foldline() as user:
        await user.chat("the oldest", "Done.")
        await user.send("/clear")
        await user.stops_seeing("Done.")
        await user.chat("the newest", "Done.")
    async with foldline(pick=True) as user:
        await user.sees("❯ the newest", "the oldest")
        await user.press("down", "enter")
        await user.sees("› the oldest", "Done.")


@pytest.mark.parametrize(("keys", "kept"), [((), "mine"), (("down", "down"), "old")])
async def test_rewind_overwrites_an_outside_change_only_when_asked(foldline, root, script, keys, kept):
    (root / "theirs.txt").write_text("old")
    writes = [call("Write", file_path=name, content="new") for name in ("theirs.txt", "made.txt")]
    script.add("Noted.", call("Read", file_path="theirs.txt"), writes, "Written.")
    async with foldline(flags={"permission_mode": "acceptEdits"}) as user:
        await user.chat("first", "Noted.")
        await user.chat("write them", "Written.")
        (root / "theirs.txt").write_text("mine")
        await user.press("escape", "escape")
        await user.sees("Rewind to just before")
        await user.press("enter")
        await user.sees("changed outside")
        await user.press(*keys, "enter")
        await user.has_draft("write them")
        await user.stops_seeing("Written.")
        assert "Noted." in user.screen
    assert (root / "theirs.txt").read_text() == kept
    assert not (root / "made.txt").exists()


async def test_commands_that_read_the_conversation(foldline, root, script):
    script.add("The answer is **quince**.")
    (root / "talk.md").write_text("precious")
    async with foldline(size=(100, 40)) as user:
        await user.chat("name a fruit", "quince")
        await user.send("/cost")
        await user.sees("Cost so far", "cache hit rate", "summary $0.00")
        await user.send("/copy")
        await user.until(lambda: user.app.clipboard == "The answer is **quince**.")
        await user.send("/pin")
        await user.until(lambda: any(entry.pinned for entry in user.agent.context.entries()))

        await user.send("/export talk.md")
        await user.sees("talk.md exists")
        assert (root / "talk.md").read_text() == "precious"
        await user.has_draft("/export talk.md")
        await user.send("own")
        await user.sees("Saved to")
        assert "quince" in (root / "talk.mdown").read_text()

        await user.send("/recall quince")
        await user.sees("Recall: quince", "The answer is")
        await user.press("escape")
        await user.stops_seeing("Recall: quince")

        await user.press("ctrl+f")
        await user.sees("Find in the conversation")
        await user.type("quinces")
        await user.sees("no match")
        await user.press("backspace")
        await user.stops_seeing("no match")
        await user.press("escape")
        await user.stops_seeing("esc close")
        await user.press("ctrl+b")
        await user.sees("esc back")
        await user.type("hi")
        await user.has_draft("hi")


async def test_init_and_remember(foldline, root, script):
    async with foldline() as user:
        await user.send("/remember Use tabs.")
        await user.sees("Added to AGENTS.md")
        await user.chat("/init", "Done.")
        assert "› /init" in user.screen
    assert "Use tabs." in (root / "AGENTS.md").read_text()
    assert "Write an AGENTS.md" in last_request(script)


async def test_a_dead_mcp_server_is_reported(foldline):
    async with foldline(size=(160, 24), flags={"mcp_servers": {"dead": {"command": "false"}}}) as user:
        await user.send("/mcp dead")
        await user.sees("dead · failed", "/mcp dead tries again")
