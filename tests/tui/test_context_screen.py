import json
from contextlib import asynccontextmanager

import pytest

from bench.testbed.server import Reply, call, say


@pytest.fixture
def browse(foldline, script):
    """Two turns, of which the first read three files, and then /context."""

    @asynccontextmanager
    async def run():
        async with foldline() as user:
            for name in "abc":
                (user.agent.root / f"{name}.txt").write_text(f"[/b] the words of {name}\n" * 200)
            script.add(*(call("Read", file_path=f"{name}.txt") for name in "abc"), "All read.", "Noted.")
            await user.chat("read them", "All read.")
            await user.chat("thanks", "Noted.")
            await user.send("/context")
            await user.sees("The next request", "Read a.txt")
            yield user

    return run


def row(user, label):
    return next((line for line in user.screen.splitlines() if label in line), "")


async def go_to(user, label):
    labels = [entry.label for entry in user.agent.context.entries()]
    await user.press("home", *["down"] * next(n for n, text in enumerate(labels) if text.startswith(label)))
    await user.until(lambda: "❯" in row(user, label))


async def agree(user, key, *effect):
    await user.press(key)
    await user.sees("enter do it", *effect)
    await user.press("enter")
    await user.sees("u undo")
    await user.stops_seeing("enter do it")


async def next_request(user, script):
    await user.sees("esc close")
    await user.press("escape")
    await user.stops_seeing("The next request")
    script.add("Going on.")
    await user.chat("go on", "Going on.")
    return json.dumps(script.requests[-1])


async def collapse_the_reads(user):
    await go_to(user, "Read a.txt")
    await user.press("c", *["down"] * 4)
    await user.sees("collapse 5 items")
    await agree(user, "enter", "less")
    await user.sees("summarised", "▲ 1 compaction")


async def test_it_lists_the_request_and_reads_an_item(browse):
    async with browse() as user:
        await user.sees("system prompt and tools", "user: read them", "tool results", "reserve", "since")
        await go_to(user, "Read b.txt")
        await user.press("enter")
        await user.sees("[/b] the words of b")
        await user.press("escape")
        await user.pilot.resize_terminal(160, 50)
        await user.sees("The next request", "[/b] the words of b")


async def test_a_change_that_is_declined_is_not_made(browse, script):
    async with browse() as user:
        await go_to(user, "Read a.txt")
        await user.press("d")
        await user.sees("Drop this?", "less", "to write again")
        await user.press("escape")
        await user.stops_seeing("Drop this?")
        assert "words of a" in await next_request(user, script)


async def test_dropping_and_restoring(browse, script):
    async with browse() as user:
        for label in ("Read a.txt", "Read b.txt"):
            await go_to(user, label)
            await agree(user, "d", "less")
            await user.until(lambda label=label: "cleared" in row(user, label))
        await agree(user, "r", "more")
        await user.until(lambda: "verbatim" in row(user, "Read b.txt"))
        request = await next_request(user, script)
        assert "words of a" not in request and "words of b" in request
        await user.sees("─ drop · ", "─ restore · ")


async def test_a_pinned_item_cannot_be_dropped(browse):
    async with browse() as user:
        await go_to(user, "Read a.txt")
        await agree(user, "p", "no change")
        await user.sees("p unpin")
        await user.press("d")
        await user.sees("Unpin it first")
        assert "pinned" in row(user, "Read a.txt")


async def test_collapsing_a_range_and_editing_its_summary(browse, script):
    async with browse() as user:
        await collapse_the_reads(user)
        await go_to(user, "summary")
        await user.press("e")
        await user.sees("Edit the summary")
        await user.type("Mine. ")
        await user.sees("Mine. The work")
        await user.press("escape")
        await user.stops_seeing("Edit the summary")
        await user.press("e")
        await user.sees("Edit the summary", "Mine. The work")
        await agree(user, "ctrl+s")
        await user.sees("summary: Mine.")
        request = await next_request(user, script)
        assert "Mine. The work" in request and "words of b" not in request


async def test_undoing_a_compaction(browse, script):
    async with browse() as user:
        await collapse_the_reads(user)
        await agree(user, "u", "more")
        await user.sees("Read b.txt")
        assert "words of b" in await next_request(user, script)


async def test_a_change_that_waits_goes_through_after_the_screen_closes(browse, script, gate):
    async with browse() as user:
        script.add(Reply([say("At last.")], hold=gate.wait))
        user.agent.submit("take your time")
        await user.until(lambda: not script.steps)
        await go_to(user, "Read a.txt")
        await user.press("d")
        await user.sees("enter do it")
        await user.press("enter")
        await user.sees("Working…")
        await user.press("escape")
        await user.stops_seeing("The next request")
        gate.set()
        await user.sees("At last.", "─ drop · ")


async def test_every_key_is_safe_in_an_empty_conversation(foldline):
    async with foldline() as user:
        await user.send("/context")
        await user.sees("The chart starts with the first reply")
        for keys, refusal in (
            ("u", "no compaction to undo"),
            ("p", "not a message"),
            ("e", "Only a summary"),
            ("cc", "not a message"),
        ):
            await user.press(*keys)
            await user.sees(refusal)
