from textual.events import MouseScrollUp

from agent.events import Recorded, Streamed
from tests.tui.conversation.stage import prompt, reply, result, staged


def numbered(count, start=0):
    return [prompt(f"message {number}.") for number in range(start, start + count)]


async def test_only_the_newest_records_are_fetched_and_the_rest_as_the_user_scrolls():
    async with staged(*numbered(350)) as stage:
        assert (await stage.shown()).endswith("message 349.")
        assert stage.fetched <= 100
        seen = []
        while "message 0." not in seen:
            before = await stage.rows()
            stage.view.action_page_up()
            after = await stage.rows()
            assert before[0] in after
            seen += [row[3:] for row in reversed(after) if row and row[3:] not in seen]
        assert seen[::-1] == [f"message {number}." for number in range(len(seen))]


async def test_nothing_moves_while_scrolled_up():
    text = "".join(f"Paragraph {number}.\n\n" for number in range(40))
    async with staged(*numbered(5)) as stage:
        stage.view.handle(Streamed("text", text))
        await stage.rows()
        stage.view.post_message(MouseScrollUp(stage.view, 1, 1, 0, 0, 0, False, False, False))
        await stage.pilot.pause()
        before = await stage.rows()
        assert "   Paragraph 39." not in before
        stage.view.handle(Streamed("text", text))
        assert await stage.rows() == before
        stage.record(reply(text * 2), *numbered(900))
        assert await stage.rows() == before
        stage.view.action_scroll_end()
        stage.record(prompt("newest"))
        assert (await stage.shown()).endswith("newest")


async def test_the_same_words_stay_at_the_top_when_the_width_changes():
    async with staged(reply(" ".join(f"w{number}" for number in range(700))), *numbered(30)) as stage:
        stage.view.action_scroll_home()
        stage.view.scroll_rows(20)
        word = (await stage.rows())[0].split()[0]
        await stage.pilot.resize_terminal(50, 24)
        assert word in (await stage.rows())[0].split()


async def test_a_long_run_lets_old_entries_go_and_pages_them_back():
    async with staged() as stage:
        for start in range(0, 5000, 250):
            stage.record(*numbered(250, start))
            await stage.rows()
            assert len(stage.view.flow.entries) < 1000
        assert await stage.view.find("message 3.")
        assert "message 2.\n\n › message 3.\n\n › message 4." in await stage.shown()
        assert [entry.record for entry in stage.view.flow.entries] == list(range(1, 5001))


async def test_a_record_that_is_both_paged_and_announced_is_drawn_once():
    async with staged(prompt("once")) as stage:
        stage.view.handle(Recorded(stage.records[0]))
        assert await stage.shown() == " › once"


async def test_search_steps_through_matches_and_opens_what_hides_them():
    records = (
        reply("a **needle** here"),
        *numbered(150),
        result("NEEDLE here, folded"),
        prompt("needle here!"),
    )
    async with staged(*records) as stage:

        async def found(backwards=True):
            hit = await stage.view.find("needle here", backwards)
            await stage.rows()
            return hit and "".join(stage.styled(lambda style: style.reverse))

        assert await found() == "needle here"
        assert await found() == "NEEDLE here"
        assert stage.styled(lambda style: style.underline) == ["needle here"]
        assert await found() == "needle here"
        assert "a needle here" in await stage.shown()
        assert not await found()
        assert await found(backwards=False) == "NEEDLE here"
        stage.view.clear_find()
        assert not stage.styled(lambda style: style.reverse or style.underline)


async def test_search_finds_words_that_a_row_break_divides():
    async with staged(prompt("x" * 66 + " over there")) as stage:
        assert await stage.view.find("over there")
        assert stage.styled(lambda style: style.reverse) == ["over ", "there"]


async def test_a_selection_copies_the_text_without_margins_or_row_breaks():
    sentence = "漢字 " + "word " * 20 + "end"
    async with staged(reply(f"{sentence}\n```\nif x:\n    y()\n```"), result("folded")) as stage:
        last = await stage.row_of("y()")
        await stage.pilot.mouse_down(offset=(5, 0))
        await stage.pilot.hover(offset=(40, last))
        await stage.pilot.mouse_up(offset=(40, last))
        assert stage.screen.get_selected_text() == f"{sentence[1:]}\n\nif x:\n    y()"
        assert "if x:" in stage.styled(lambda style: style.reverse)
