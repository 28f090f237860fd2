import asyncio
import subprocess
import sys

import pytest

from agent.events import Discarded, Notice, Retrying, Streamed, ToolProgress, ToolStarted, TurnEnded
from compaction.blocks import Call, Foreign, Thinking
from compaction.records import Boundary, Fold, Note, Rewind, Settled, Todo, Usage
from tests.tui.conversation.stage import prompt, reply, result, staged
from tui.screens.reader import Reader

BOUNDARY = Boundary(
    layers=("auto compact",),
    trigger="the window was full",
    edits=(Fold((1,), (Note(topic="summary", text="We **fixed** the parser."),)),),
    first=1,
    last=1,
    tokens_before=181_200,
    tokens_after=24_000,
    changes=("9 steps summarised",),
)


def diff_of(lines):
    return "--- a\n+++ b\n@@ -7,1 +7,1 @@\n--- old\n" + "".join(f"+new {n}\n" for n in range(lines))


async def test_a_live_conversation_looks_like_a_resumed_one():
    text = "Some *prose*.\n\n```python\nx = 1\n```\nDone."
    async with staged() as stage:
        stage.record(prompt("a long expansion", typed="/review"))
        stage.view.handle(Streamed("thinking", "Let me see."))
        for letter in text:
            stage.view.handle(Streamed("text", letter))
            stage.view.draw()
        streamed = await stage.shown()
        stage.view.handle(Streamed("call", "Bash"))
        assert "Bash" in await stage.shown()
        stage.record(reply(Thinking("Let me see.", ""), text))
        assert await stage.shown() == streamed
        stage.view.handle(ToolStarted("call", "Bash", "pytest -q"))
        stage.record(result("output", subject="pytest -q", brief="48 passed", tokens=200))
        live = await stage.shown()
        await stage.attach()
        assert await stage.shown() == live
        assert live.startswith(" › /review\n\n ∴ Let me see.\n\n   Some prose.")
        assert " ".join(live.split()).endswith("● Bash pytest -q · 48 passed ▸ 0.2k")
        assert stage.view.last_reply() == text


async def test_a_retry_counts_down_in_place_of_the_discarded_reply():
    async with staged() as stage:
        for event in (
            Streamed("text", "half a"),
            Notice("a notice"),
            Discarded(),
            Retrying("Overloaded", 2, 0.0),
        ):
            stage.view.handle(event)
        assert await stage.shown() == " · a notice\n\n ↻ Overloaded · retrying now · attempt 2 · esc stops"
        stage.view.handle(Retrying("Overloaded", 3, 600))
        assert "retrying in " in await stage.shown()
        stage.view.handle(TurnEnded("error", "The service is down."))
        assert await stage.shown() == " · a notice\n ✗ The service is down."


async def test_a_running_command_shows_the_end_of_its_output():
    async with staged() as stage:
        stage.view.handle(ToolStarted("call", "Bash", "make"))
        for number in range(5000):
            stage.view.handle(ToolProgress("call", f"line {number}\n"))
        stage.view.handle(ToolProgress("call", "10%\r99%"))
        rows = (await stage.shown()).split("\n")
        assert len(rows) == 7
        assert rows[-2:] == ["   │ line 4999", "   │ 99%"]


async def test_a_click_opens_a_result_and_leaves_the_focus_in_the_prompt():
    async with staged(result("the output")) as stage:
        focused = stage.focused
        assert "the output" not in await stage.shown()
        await stage.pilot.click(offset=(5, 0))
        assert "the output" in await stage.shown()
        assert stage.focused is focused


async def test_keys_move_between_foldable_entries():
    async with staged(result("first"), reply("prose\n\n" * 40), result("second")) as stage:
        await stage.rows()
        stage.view.focus()
        await stage.pilot.press("up", "enter")
        assert "▌  │ first" in await stage.shown()
        await stage.pilot.press("down", "enter")
        assert "▌  │ second" in await stage.shown()


async def test_short_diffs_start_open_and_long_things_folded():
    long_thought = reply(Thinking("word " * 200 + "conclusion", ""))
    edits = [result("", tool="Edit", subject="a.py", diff=diff_of(lines)) for lines in (1, 60)]
    async with staged(long_thought, *edits, size=(80, 100)) as stage:
        shown = await stage.shown()
        assert "7 - -- old\n    7 + new 0" in shown
        assert "new 59" not in shown and "conclusion" not in shown
        stage.view.toggle_details()
        shown = await stage.shown()
        assert "66 + new 59" in shown and "conclusion" in shown


async def test_todos_notes_and_foreign_blocks():
    async with staged(
        result("", tool="TodoWrite", todos=(Todo("read", "completed"), Todo("write", "in_progress"))),
        Note(topic="date", text="a note for the model alone"),
        Note(topic="instructions:src/AGENTS.md", text="for the model alone"),
        reply(Foreign({"type": "server_tool_use", "name": "web_search"})),
    ) as stage:
        shown = await stage.shown()
        assert "✓ read\n   ▶ write" in shown
        assert "· Instructions from src/AGENTS.md\n · server tool use · web search" in shown
        assert "alone" not in shown


@pytest.mark.parametrize("between", [0, 99])
async def test_a_divider_opens_to_its_summary_and_savings(between):
    settled = Settled(boundary=1, usage=Usage(cache_read=4_000, written_5m=21_000))
    async with staged(BOUNDARY, settled, *[Note(topic="other", text="")] * between) as stage:
        await stage.rows()
        assert "── auto compact · 181.2k → 24.0k ──" in await stage.shown()
        await stage.pilot.click(offset=(5, 0))
        shown = await stage.shown()
        for part in (
            "the window was full",
            "9 steps summarised",
            "We fixed the",
            "157.2k saved",
            "156.2k saved",
        ):
            assert part in shown


async def test_what_the_model_no_longer_sees_is_marked_without_colour(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with staged(prompt("gone"), result("x"), prompt("kept")) as stage:
        stage.theme = "ansi-dark"
        await stage.pilot.pause()
        stage.states = {1: None, 2: "cleared"}
        gone, cleared, kept = (row for row in await stage.rows() if row.strip("┆"))
        assert (gone, cleared[0], cleared.split()[-1], kept) == ("┆› gone", "┆", "cleared", " › kept")


async def test_clearing_a_reply_hides_its_words_unless_it_only_slims_its_calls():
    async with staged(reply("dropped"), reply("kept", Call("call", "Write", {}))) as stage:
        stage.states = {1: "cleared", 2: "cleared"}
        assert await stage.shown() == "┆  dropped\n┆\n   kept"


async def test_a_result_takes_the_size_that_the_gauge_gives_it():
    async with staged(result("x", tokens=2_000)) as stage:
        stage.sizes[1] = 3_100
        assert (await stage.shown()).endswith("3.1k")


async def test_the_output_of_the_users_own_command_is_open():
    async with staged() as stage:
        stage.view.handle(ToolStarted("shell", "Bash", "ls"))
        stage.record(Note(topic="shell", text="$ ls\na.py\n"))
        assert await stage.shown() == " ● Shell  ls ▾\n   │ a.py"


async def test_colours_follow_the_theme():
    async with staged(reply("```python\nreturn\n```")) as stage:
        for stage.theme in ("textual-dark", "textual-light"):
            await stage.pilot.pause()
            await stage.rows()
            primary = stage.theme_variables["primary"].lower()
            assert stage.styled(lambda style: style.color.name == primary) == ["return"]  # noqa: B023


async def test_a_rewind_takes_away_what_it_undid():
    async with staged(prompt("one"), reply("kept"), prompt("two"), reply("undone")) as stage:
        stage.record(Rewind(to=3))
        assert await stage.shown() == " › one\n\n   kept\n\n · Rewound to here"
        assert stage.view.last_reply() == "kept"


async def test_escapes_and_markup_stay_text_everywhere():
    evil = "\x1b[2J[/b]\ud800"
    records = (
        prompt(evil),
        reply(Thinking(evil, ""), f"{evil}\n```\n{evil}"),
        result(evil, subject=evil, brief=evil),
    )
    async with staged(*records) as stage:
        stage.view.toggle_details()
        stage.view.handle(Notice(evil))
        stage.view.say(evil)
        assert (await stage.shown()).count("␛[2J[/b]<U+D800>") == 9


@pytest.mark.parametrize("huge", ["漢" * 1_000_000, "line\n" * 50_000], ids=["wide", "tall"])
async def test_huge_text_is_drawn_in_part_and_read_in_full(huge):
    async with staged(prompt(huge), reply(huge), result(huge + "the end")) as stage:
        stage.view.toggle_details()
        await stage.pilot.click(offset=(9, await stage.row_of("read it all")))
        assert isinstance(stage.screen, Reader)
        await stage.pilot.press("end")
        assert "the&#160;end" in stage.export_screenshot()
        await stage.pilot.press("escape")
        assert not isinstance(stage.screen, Reader)


def test_importing_the_view_loads_no_parser_or_lexer():
    code = "import sys, tui.conversation.view; print({'markdown_it', 'pygments'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-I", "-c", code], text=True) == "set()\n"


async def test_the_countdown_moves_by_itself():
    async with staged() as stage, asyncio.timeout(20):
        stage.view.handle(Retrying("Overloaded", 1, 0.3))
        while "retrying now" not in stage.view.render_line(0).text:
            await asyncio.sleep(0.02)
        assert "attempt 1" in stage.view.render_line(0).text
