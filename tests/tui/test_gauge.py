"""The gauge, and the prompt's life during a compaction."""

import json

import pytest
from msgspec.structs import replace

from agent.reports import Gauge
from bench.testbed import Reply, call, say
from bench.testbed.script import SUMMARY
from tui.gauge import gauge_line
from tui.text import tokens

GAUGE = Gauge(
    tokens=31_400,
    by_kind={
        "instructions": 6_000,
        "your words": 4_000,
        "summaries": 4_000,
        "tool results": 12_000,
        "the rest": 5_400,
    },
    window=1_000_000,
    folds_at=80_000,
    reserve=13_000,
    estimated=False,
    summarising=False,
    cache_until=1_252.0,
    dollars=1.84,
)


def line(width, model="claude-opus-5-5", **changes):
    return gauge_line(replace(GAUGE, **changes), model, "default", width, now=1_000).plain


def test_the_line_reads_without_colour():
    assert (
        line(98)
        == "███▓▚▒▒▒▒▒░·················┊ 31.4k · 3% of 1M · folds at 80k  cache 4:12   $1.84   opus-5-5 · ask"
    )


@pytest.mark.parametrize("width", [58, 78, 98, 158])
def test_the_worst_case_still_fits(width):
    text = line(width, "a-model-with-a-very-long-name", estimated=True, summarising=True, dollars=None)
    assert len(text) == width
    assert all(part in text for part in ("~31.4k", "3% of 1M", "summarising", "ask"))
    assert "cost unknown" in text or "$?" in text


def test_the_fold_mark_moves_inside_an_overfull_bar():
    bar = line(158, folds_at=15_700).split()[0]
    assert (len(bar), bar.index("┊"), bar.count("·")) == (40, 20, 0)


async def work(user, root, script):
    """Enough of a conversation to be worth compacting."""
    (root / "big.txt").write_text("".join(f"line {number} of the file\n" for number in range(600)))
    script.add(call("Read", file_path="big.txt"), "Read it. " + "It is long. " * 400 + "The end.")
    await user.chat("read big.txt", "The end.")


async def test_the_gauge_agrees_with_the_server_and_is_right_at_once_after_compact(
    foldline, root, script, server
):
    async with foldline(size=(100, 30)) as user:
        await work(user, root, script)
        before = user.agent.gauge()
        assert before.tokens >= server.exchanges[-1].tokens
        assert sum(before.by_kind.values()) == before.tokens
        await user.until(
            lambda: f" {tokens(before.tokens)} · " in user.gauge and "cache cold" not in user.gauge
        )
        await user.send("/context")
        await user.sees(f"{tokens(before.tokens)} tokens", tokens(before.reserve))
        await user.press("escape")
        await user.stops_seeing(" tokens")

        await user.chat("/compact", "→")
        after = user.agent.gauge().tokens
        assert after < before.tokens / 2
        await user.until(lambda: f" ~{tokens(after)} · " in user.gauge)
        await user.chat("next", "Done.")
        assert after == pytest.approx(server.exchanges[-1].tokens, rel=0.1)

        await user.send("/uncompact")
        await user.sees("Undo the latest compaction?")
        await user.press("enter")
        await user.until(lambda: user.agent.gauge().tokens > 0.9 * before.tokens)


async def test_the_gauge_moves_while_a_reply_streams(foldline, script):
    script.add(Reply([say("word " * 4_000)], breaks="stall", break_at=-3))
    async with foldline() as user:
        await user.send("write")
        await user.sees("word word")
        await user.until(lambda: user.agent.gauge().by_kind["the rest"] > 2_000)
        await user.until(lambda: f"~{tokens(user.agent.gauge().tokens)}" in user.gauge)


async def test_typing_and_esc_work_during_a_slow_summary(foldline, root, script, gate):
    script.summary = Reply([say(SUMMARY)], hold=gate.wait)
    async with foldline() as user:
        await work(user, root, script)
        before = user.agent.context.entries()
        await user.send("/compact")
        await user.until(lambda: script.summary_requests and "summarising" in user.gauge)
        await user.type("still here")
        await user.sees("› still here")
        await user.press("escape")
        await user.idle()
        await user.stops_seeing("summarising")
        assert user.agent.context.entries() == before
        assert user.draft == "still here"


@pytest.mark.parametrize("summary", [SUMMARY, " "], ids=["succeeds", "fails"])
async def test_messages_sent_during_a_compaction_arrive_once_in_order(foldline, root, script, gate, summary):
    script.summary = Reply([say(summary)], hold=gate.wait)
    async with foldline() as user:
        await work(user, root, script)
        await user.send("/compact")
        await user.until(lambda: script.summary_requests)
        await user.press(*"alpha", "enter", *"bravo", "enter", *"a draft")
        await user.sees("2 queued")
        gate.set()
        await user.sees("Done.")
        await user.idle()
        assert user.draft == "a draft"
    request = json.dumps(script.requests[-1]["messages"])
    assert (request.count("alpha"), request.count("bravo"), request.count("a draft")) == (1, 1, 0)
    assert request.index("alpha") < request.index("bravo")
