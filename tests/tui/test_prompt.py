import json
import stat

import pytest
from PIL import Image

from agent.paths import state_dir
from bench.testbed import Reply, blocks, say
from tui.prompt.history import PromptHistory
from tui.prompt.paths import PathIndex


def sent(script):
    return blocks(script.requests[-1]["messages"][-1]["content"])


def sent_texts(script):
    return [block.get("text") for block in sent(script)]


async def test_a_burst_of_keys_keeps_its_order(foldline, script):
    async with foldline() as user:
        keys = [*"ab", "backspace", *"c", "ctrl+j", *"d\\", "enter", *"f", "left", *"e", "enter", *"next"]
        await user.press(*keys)
        await user.sees("Done.")
        assert "ac\nd\nef" in sent_texts(script)
        assert user.draft == "next"


async def test_a_tall_draft_follows_the_cursor_and_can_be_undone(foldline):
    async with foldline() as user:
        await user.press("a", *["ctrl+j"] * 5)
        await user.paste("\n" * 8 + "the last row")
        await user.sees("the last row")
        await user.press("ctrl+underscore")
        await user.has_draft("a" + "\n" * 5)
        await user.sees("› a")


async def test_history_keeps_the_draft_and_can_be_searched(foldline, script):
    script.add("One.", "Two.")
    async with foldline() as user:
        await user.chat("first thing", "One.")
        await user.chat("second thing", "Two.")
        await user.press(*"unsent", "up", "up", "up")
        await user.has_draft("first thing")
        await user.press("down", "down", "down")
        await user.has_draft("unsent")

        await user.press("ctrl+r")
        await user.sees("History")
        await user.type("FIR")
        await user.sees("1 of 2")
        await user.press("enter")
        await user.has_draft("first thing")
        await user.press("up")
        await user.has_draft("unsent")


async def test_a_draft_left_at_exit_comes_back_once(foldline):
    async with foldline() as user:
        await user.type("half a thought")
    async with foldline() as user:
        await user.has_draft("half a thought")
        await user.press("x", "backspace")
        await user.has_draft("")
    history = PromptHistory(user.agent.root)
    assert await history.load() == ""
    assert history.newest_first == ["half a thought"]


async def test_the_history_file_is_private_holds_no_key_and_survives_damage(root, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-not-a-real-key")
    history = PromptHistory(root)
    history.add("my key is sk-ant-not-a-real-key \ud800")
    await history.save()
    (path,) = (state_dir() / "history").iterdir()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert json.loads(path.read_text()) == {"text": "my key is [redacted] \ufffd"}

    path.write_bytes(b'{"text": "to\x00\xff\n' + path.read_bytes())
    again = PromptHistory(root)
    await again.load()
    assert again.newest_first == ["my key is [redacted] \ufffd"]


async def test_a_large_paste_is_folded_and_sent_whole(foldline, script):
    lines = [f"row {number}" for number in range(300)]
    async with foldline() as user:
        await user.paste("\r".join(lines))
        await user.paste("\x1b[31mred")
        await user.has_draft("[Pasted #1 · 300 lines][Pasted #2 · 8 characters]")
        await user.press("backspace")
        await user.paste(" and\r\nthis")
        await user.press("enter")
        await user.sees("Done.")
    assert "\n".join(lines) + " and\nthis" in sent_texts(script)


async def test_commands_and_paths_complete(foldline, root):
    (root / "src").mkdir()
    (root / "src" / "importer.py").touch()
    (root / "my notes.md").touch()
    async with foldline() as user:
        await user.type("/comp")
        await user.sees("/compact [focus]", "/uncompact")
        await user.press("down", "tab")
        await user.has_draft("/uncompact ")

        await user.press("ctrl+u", *"see @imp")
        await user.sees("❯ src/importer.py")
        await user.press("enter", *"@notes")
        await user.sees("❯ my notes.md")
        await user.press("tab")
        await user.has_draft('see @src/importer.py @"my notes.md" ')


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["tui/", "a[1].py", "tui/App.py"]),
        ("app", ["tui/App.py", "wrapper.py"]),
        ("./tui/", ["tui/", "tui/App.py"]),
        ("wrpr", ["wrapper.py"]),
        ("[1]", ["a[1].py"]),
        ("]^\\", []),
    ],
)
async def test_paths_rank_names_first(query, expected):
    assert await PathIndex(["wrapper.py", "tui/App.py", "a[1].py"]).find(query, 3) == expected


async def test_named_images_are_attached_and_a_false_one_is_reported(foldline, root, script):
    Image.new("RGB", (8, 8)).save(root / "my shot.png")
    (root / "false.png").write_text("<html>")
    async with foldline() as user:
        await user.paste(rf"it's in {root}/my\ shot.png, 'my shot.png', false.png and absent.png")
        await user.press("enter")
        await user.sees("Done.", "false.png is not attached")
    assert [block["type"] for block in sent(script)].count("image") == 1


async def test_a_shell_command_runs_without_the_model(foldline, script):
    async with foldline() as user:
        await user.chat("!echo $((6 * 7))", "42")
        assert script.requests == []


async def test_queued_messages_can_be_taken_back(foldline, script, gate):
    script.add(Reply([say("Slow.")], hold=gate.wait))
    async with foldline() as user:
        await user.send("start")
        await user.until(lambda: script.requests)
        await user.send("on second thoughts")
        await user.sees("1 queued")
        await user.press(*"draft", "up")
        await user.has_draft("on second thoughts\ndraft")
        gate.set()
        await user.sees("Slow.")
        await user.idle()
    assert len(script.requests) == 1


async def test_ctrl_c_interrupts_then_clears_then_quits(foldline, script, gate):
    script.add(Reply([say("Never.")], hold=gate.wait))
    async with foldline() as user:
        await user.send("start")
        await user.until(lambda: script.requests)
        await user.press(*"draft", "ctrl+c")
        await user.sees("Interrupted")
        await user.idle()
        assert user.draft == "draft"
        await user.press("ctrl+c", "ctrl+c")
        await user.sees("again to quit")
        assert (user.draft, user.app.return_code) == ("", None)
        await user.press("ctrl+c")
    assert (user.app.return_code, user.app.return_value) == (0, user.agent.id)


async def test_ctrl_d_deletes_or_quits(foldline):
    async with foldline() as user:
        await user.press("x", "left", "ctrl+d")
        assert (user.draft, user.app.return_code) == ("", None)
        await user.press("ctrl+d")
    assert (user.app.return_code, user.app.return_value) == (0, None)


async def test_shift_tab_cycles_the_modes_without_bypass(foldline):
    async with foldline() as user:
        for word in ("edits", "plan", "ask"):
            await user.press("shift+tab")
            await user.until(lambda word=word: user.gauge.endswith(word))
