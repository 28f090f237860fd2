import json

import pytest

from bench.testbed.server import Reply, call, say


@pytest.fixture
async def browsing(user, script):
    """Two turns, of which the first read three files, and then /context."""
    for name in "abc":
        (user.agent.root / f"{name}.txt").write_text(f"[/b] the words of {name}\n" * 200)
    script.add(*(call("Read", file_path=f"{name}.txt") for name in "abc"), "All read.", "Noted.")
    await user.chat("read them", "All read.")
    await user.chat("thanks", "Noted.")
    await user.send("/context")
    await user.sees("The next request", "Read a.txt")
    return user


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


async def test_it_lists_the_request_and_reads_an_item(browsing):
    await browsing.sees("system prompt and tools", "user: read them", "tool results", "reserve", "since")
    await go_to(browsing, "Read b.txt")
    await browsing.press("enter")
    await browsing.sees("[/b] the words of b")
    await browsing.press("escape")
    await browsing.pilot.resize_terminal(160, 50)
    await browsing.sees("The next request", "[/b] the words of b")


async def test_a_change_that_is_declined_is_not_made(browsing, script):
    await go_to(browsing, "Read a.txt")
    await browsing.press("d")
    await browsing.sees("Drop this?", "less", "to write again")
    await browsing.press("escape")
    await browsing.stops_seeing("Drop this?")
    assert "words of a" in await next_request(browsing, script)


async def test_dropping_and_restoring(browsing, script):
    for label in ("Read a.txt", "Read b.txt"):
        await go_to(browsing, label)
        await agree(browsing, "d", "less")
        await browsing.until(lambda label=label: "cleared" in row(browsing, label))
    await agree(browsing, "r", "more")
    await browsing.until(lambda: "verbatim" in row(browsing, "Read b.txt"))
    request = await next_request(browsing, script)
    assert "words of a" not in request and "words of b" in request
    await browsing.sees("─ drop · ", "─ restore · ")


async def test_a_pinned_item_cannot_be_dropped(browsing):
    await go_to(browsing, "Read a.txt")
    await agree(browsing, "p", "no change")
    await browsing.sees("p unpin")
    await browsing.press("d")
    await browsing.sees("Unpin it first")
    assert "pinned" in row(browsing, "Read a.txt")


async def test_collapsing_a_range_and_editing_its_summary(browsing, script):
    await collapse_the_reads(browsing)
    await go_to(browsing, "summary")
    await browsing.press("e")
    await browsing.sees("Edit the summary")
    await browsing.type("Mine. ")
    await browsing.sees("Mine. The work")
    await browsing.press("escape")
    await browsing.stops_seeing("Edit the summary")
    await browsing.press("e")
    await browsing.sees("Edit the summary", "Mine. The work")
    await agree(browsing, "ctrl+s")
    await browsing.sees("summary: Mine.")
    request = await next_request(browsing, script)
    assert "Mine. The work" in request and "words of b" not in request


async def test_undoing_a_compaction(browsing, script):
    await collapse_the_reads(browsing)
    await agree(browsing, "u", "more")
    await browsing.sees("Read b.txt")
    assert "words of b" in await next_request(browsing, script)


async def test_a_change_that_waits_goes_through_after_the_screen_closes(browsing, script, gate):
    script.add(Reply([say("At last.")], hold=gate.wait))
    browsing.agent.submit("take your time")
    await browsing.until(lambda: not script.steps)
    await go_to(browsing, "Read a.txt")
    await browsing.press("d")
    await browsing.sees("enter do it")
    await browsing.press("enter")
    await browsing.sees("Working…")
    await browsing.press("escape")
    await browsing.stops_seeing("The next request")
    gate.set()
    await browsing.sees("At last.", "─ drop · ")


async def test_every_key_is_safe_in_an_empty_conversation(user):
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
