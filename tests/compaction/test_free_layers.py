"""The layers that need no model, through the loop."""

import base64
import io
import re
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from agent.events import Answer
from bench.testbed import Reply, call, say
from compaction.blocks import Media
from compaction.records import Boundary, Result, Settled
from tests.compaction.work import ONLY, SMALL, last_result, only, reads, text
from tests.driver import extends, refusals, sent


async def test_an_oversized_result_goes_to_disk_before_it_is_sent(start, script, root):
    (root / "big.txt").write_text("first\n" + "😀 " * 1_400 + "\nlast")
    script.add(call("Read", file_path="big.txt"))
    driver = await start(compaction={"result_tokens": 1_500})
    await driver.say("read it")
    preview = last_result(script.requests[-1])
    assert preview.startswith("<persisted-output>") and "first" in preview and "last" in preview
    assert len(preview) < 2_500
    assert Path(driver.records(Result)[0].spilled).read_text().count("😀") == 1_400
    assert driver.layers == ["budget"]


async def test_results_that_are_too_large_together_go_largest_first(start, script, root):
    for name, tokens in (("a", 1_500), ("b", 4_000), ("c", 1_500)):
        (root / name).write_text(text(name, tokens))
    script.add([call("Read", file_path=name) for name in "abc"])
    driver = await start(compaction={"step_tokens": 6_000})
    await driver.say("read them")
    assert [bool(result.spilled) for result in driver.records(Result)] == [False, True, False]


async def test_twenty_large_results_at_once_stay_within_the_working_set(start, script, server, root):
    script.add([step.content[1] for step in reads(root, 20, tokens=12_000)])
    await (await start()).say("read them all")
    assert server.exchanges[-1].tokens < 80_000


async def test_steps_of_no_value_are_snipped_and_the_users_reason_stays(start, script, server, root):
    script.add(call("Grep", pattern="no_such_word"), call("Bash", command="make deploy"), *reads(root, 8))
    driver = await start(compaction=only("snip", priced=False), permissions={})
    driver.answers = [Answer("no", "never deploy on a Friday")]
    await driver.say("look around")
    last = sent(script.requests[-1])
    assert "no_such_word" not in last and '"name": "Bash"' not in last
    assert "never deploy on a Friday" in last and "<f0>" in last
    assert not refusals(server)


async def test_classic_keeps_the_first_three_and_the_last_messages(start, script, server, root):
    script.add(*reads(root, 40, tokens=300, thinking=30))
    driver = await start(policy="classic")
    await driver.say("never touch setup.py")
    request = script.requests[-1]
    last = sent(request)
    assert len(request["messages"]) <= 50 and request["max_tokens"] == 8_000
    assert "never touch setup.py" in last and "Reading 0." in last and "Reading 39." in last
    assert "Reading 5." not in last and last.count('about=\\"gap\\"') == 1
    assert re.findall(r"<(f\d+)>", last)[0] == "f37"  # Only the last three results are whole.
    assert not refusals(server)


async def test_a_placeholder_says_what_was_there_and_recall_returns_it(start, script, root):
    def recall(request):
        return call("Recall", id=int(re.search(r"Recall\(id=(\d+)\)", sent(request))[1]))

    script.add(*reads(root, 8), recall)
    await (await start(compaction=only("microcompact", keep_results=2))).say("go")
    assert "<f0>" not in sent(script.requests[-2]) and "38 lines" in sent(script.requests[-2])
    assert last_result(script.requests[-1]).count("<f0>") == 38


async def test_results_are_cleared_by_age_in_batches(start, script, root):
    script.add(*reads(root, 30, tokens=300))
    driver = await start(compaction=only("microcompact", max_age=20, working_set=0, verbatim=500))
    await driver.say("go")
    assert [boundary.trigger for boundary in driver.records(Boundary)] == ["older than 20 steps"]


async def test_a_cold_cache_makes_clearing_free(start, script, root, wait):
    script.add(*reads(root, 9, tokens=3_500), "read", "again")
    driver = await start()
    await driver.say("go")
    assert not driver.layers
    wait(2 * 3_600)
    await driver.say("more")
    (boundary,), (settled,) = driver.records(Boundary), driver.records(Settled)
    assert (boundary.layers, boundary.trigger) == (("microcompact",), "the cache is cold")
    assert settled.boundary == boundary.id
    assert settled.usage.prompt == pytest.approx(boundary.tokens_after, rel=0.05)


async def test_a_pause_of_minutes_finds_most_of_the_cache_still_there(start, script, server, root, wait):
    steps = [*reads(root, 4, tokens=3_000), Reply([call("Bash", command="true")]), Reply([say("read")])]
    script.add(*(replace(step, pace=0.003) for step in steps))  # An entry is not readable at once.
    driver = await start()
    await driver.say("go")
    wait(20 * 60)
    await driver.say("more")
    usage = driver.agent.bill().usage
    assert server.exchanges[-1].dollars["write"] < 0.005 and usage.written_1h < usage.written_5m / 3


async def test_clearing_breaks_the_cache_seldom(start, script, root):
    script.add(*reads(root, 100, tokens=1_200))
    driver = await start(compaction={"collapse": False})
    await driver.say("go")
    breaks = sum(
        not extends(later, earlier)
        for earlier, later in zip(script.requests, script.requests[1:], strict=False)
    )
    assert 1 <= breaks == len(driver.layers) <= 4


async def test_old_images_and_bulky_arguments_are_cleared(start, script, server, root):
    picture = io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "PNG")
    (root / "a.png").write_bytes(picture.getvalue())
    script.add(
        "seen", call("Read", file_path="a.png"), call("Write", file_path="new.txt", content=text("new", 900))
    )
    script.add(*reads(root, 6))
    driver = await start(compaction=only("microcompact", priced=False))
    await driver.say("look", media=[Media("image/png", base64.b64encode(picture.getvalue()).decode())])
    await driver.say("go on")
    last = sent(script.requests[-1])
    assert '"image"' not in last and "<new>" not in last and "new.txt" in last
    assert not refusals(server)


async def test_with_every_layer_off_the_request_only_grows(start, script, root):
    script.add(
        call("Grep", pattern="no_such_word"), Reply([call("Bash", command="true")], 20), *reads(root, 30)
    )
    driver = await start(compaction=SMALL | ONLY)
    await driver.say("go")
    assert not driver.layers and not script.summary_requests
    assert all(map(extends, script.requests[1:], script.requests))
