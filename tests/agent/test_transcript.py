"""The log: resuming it, damage to it, a full disk, and two processes."""

import contextlib
import json
import os
import re
import resource
import shutil
import tracemalloc
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from agent import snapshot
from agent.conversations import delete_conversation, find, fork, list_conversations
from agent.transcript import TranscriptError
from bench.testbed import Reply, call, raw_call, say
from compaction.records import Boundary, Record
from tests.agent.faults import bash, fill, prose
from tests.conftest import DUMMY_KEY
from tests.driver import extends, refusals, sent


@pytest.fixture
async def closed(start, script):
    """A conversation of three turns, and its file."""
    driver = await start()
    for turn in range(3):
        script.add(bash(f"echo output-{turn}"), f"answer-{turn}")
        await driver.say(f"question-{turn}")
    await driver.agent.close()
    return driver, find(driver.agent.id)


async def test_resuming_after_a_compaction_sends_what_an_unbroken_run_would(start, script, server, root):
    driver, twin = await start(), await start()
    await fill(driver, script, 3, 2_000)
    await driver.compact()
    await twin.open(await fork(find(driver.agent.id), root))
    for turn in range(2):
        await twin.restart()
        for run in (driver, twin):
            await run.say(f"more {turn}")
        assert extends(*server.requests[-2:]) and extends(*reversed(server.requests[-2:]))


async def test_a_torn_last_line_is_reported_and_old_and_new_turns_load(closed, server):
    driver, path = closed
    path.write_bytes(whole := path.read_bytes()[:-20])
    for words in ("after the tear", "and again"):
        await driver.restart()
        assert (await driver.say(words)).reason == "done"
    assert all(words in sent(server.requests[-1]) for words in ("answer-1", "output-2", "after the tear"))
    assert f"damaged at line {len(whole.splitlines())}." in driver.notices
    assert path.read_bytes().startswith(whole)


@pytest.mark.parametrize(
    "damage", [b"\0" * 500 + b"\n", b"\0" * 500, b'{"type":"pro\0\0', b'{"type":"new"}\n']
)
async def test_damage_in_the_middle_is_reported_and_later_turns_load(closed, server, damage):
    driver, path = closed
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([*lines[:9], damage, *lines[9:]]))
    await driver.restart()
    await driver.say("more")
    assert extends(server.requests[-1], server.requests[-2]) and "damaged at line 10." in driver.notices


async def test_half_a_step_left_by_a_lost_line_and_a_later_fold_is_taken_out(start, script, server):
    script.add(bash("echo output"), prose(3_000))
    driver = await start()
    await driver.say("work")
    await driver.compact()
    await driver.agent.close()
    path = find(driver.agent.id)
    path.write_bytes(path.read_bytes().replace(b'"tool_result"', b'"tool_'))
    await driver.restart()
    assert (await driver.say("go on")).reason == "done"
    assert driver.layers == ["compact", "repair"] and not refusals(server)


async def test_one_overstated_usage_does_not_make_the_next_look_truncated(closed):
    driver, path = closed
    head, _, tail = path.read_bytes().rpartition(b'"usage":{')
    path.write_bytes(head + b'"usage":{"uncached":2000,' + tail)
    await driver.restart()
    assert (await driver.say("more")).reason == "done" and driver.agent.model.window == 1_000_000


async def test_a_log_saved_by_an_editor_gives_the_same_request(closed, server):
    driver, path = closed
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    await driver.restart()
    await driver.say("more")
    assert extends(server.requests[-1], server.requests[-2]) and not driver.notices


async def test_a_call_whose_result_was_never_written_is_not_run_again(start, script, server, root):
    script.add(bash("echo once >> ran"))
    driver = await start()
    await driver.say("work")
    await driver.agent.close()
    path = find(driver.agent.id)
    path.write_bytes(path.read_bytes().partition(b'{"type":"tool_result"')[0])
    await driver.restart()
    assert (await driver.say("go on")).reason == "done"
    assert "may have run" in sent(server.requests[-1]) and (root / "ran").read_text() == "once\n"


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        (lambda log: log.replace(b'"version":1', b'"version":7,"title":[]'), "format 7.*Upgrade"),
        (lambda log: log.decode().encode("utf-16"), "JSONL, in UTF-8"),
    ],
)
async def test_a_log_that_cannot_be_read_is_refused_by_name_and_left_alone(closed, change, sentence):
    driver, path = closed
    path.write_bytes(changed := change(path.read_bytes()))
    with pytest.raises(TranscriptError, match=sentence):
        await driver.restart()
    assert path.read_bytes() == changed


async def test_an_open_conversation_can_be_forked_but_not_opened_or_deleted(start, root):
    driver, other = await start(), await start()
    await driver.say("hello")
    for attempt in (other.open, delete_conversation):
        with pytest.raises(TranscriptError, match="open in another Foldline"):
            await attempt(driver.agent.id)
    await other.open(await fork(find(driver.agent.id), root))
    assert (await other.say("hello")).reason == (await driver.say("hello")).reason == "done"


async def test_listing_passes_over_strays_and_deleting_takes_only_what_was_named(closed, root):
    _, path = closed
    copy = await fork(path, root)
    (path.parent / "dangling.jsonl").symlink_to("nowhere")
    (path.parent / "folder.jsonl").mkdir()
    path.with_suffix("").mkdir(exist_ok=True)
    assert {listing.id for listing in await list_conversations(root)} == {copy, path.stem}
    await delete_conversation(path.stem)
    assert [(each.id, each.title) for each in await list_conversations(None)] == [(copy, "question-0")]
    assert not path.with_suffix("").exists()


async def test_the_log_is_private_and_holds_no_key(start, script, server):
    script.add([say(DUMMY_KEY), call("Bash", command=f"echo {DUMMY_KEY}")])
    driver = await start()
    await driver.say(f"my key is {DUMMY_KEY}")
    path = find(driver.agent.id)
    assert DUMMY_KEY not in path.read_text() + sent(server.requests[-1])
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


@contextlib.contextmanager
def disk_full_at(size):
    """The kernel's own limit: a write is cut short, and the next one fails."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


async def test_a_full_disk_at_any_record_stops_the_work_and_leaves_a_whole_log(start, script, server, root):
    driver = await start()
    await driver.say("hello")
    path, reasons = find(driver.agent.id), []
    for room in range(10, 1_500, 130):
        script.steps.clear()
        script.add(bash(f"touch ran-{room}"))
        with disk_full_at(path.stat().st_size + room):
            ended = await driver.say(f"work-{room}")
        reasons.append(ended.reason)
        assert ended.reason == "done" or "cannot be written" in ended.text
        assert not (root / f"ran-{room}").exists() or f"touch ran-{room}" in path.read_text()
        script.steps.clear()
        assert (await driver.say("there is room now")).reason == "done"
        assert sent(server.requests[-1]).count(f'"work-{room}"') == 1
    assert all(map(json.loads, path.read_text().splitlines())) and not refusals(server)
    assert (reasons[0], reasons[-1]) == ("error", "done")


async def test_a_log_deleted_while_it_is_open_stops_the_work(start, server):
    driver = await start()
    await driver.say("hello")
    find(driver.agent.id).unlink()
    assert "deleted or replaced" in (await driver.say("more")).text and len(server.requests) == 1


async def test_each_compaction_adds_a_summary_and_never_a_copy_of_the_history(start, script, server):
    server.keep_requests = False
    driver = await start(compaction={"user_words": 500})
    for _ in range(40):
        await fill(driver, script, 1, 1_500)
        await driver.compact()
    sizes = [len(msgspec.json.encode(boundary)) for boundary in driver.records(Boundary)]
    assert len(sizes) == 40 and max(sizes) < 2_000


@pytest.fixture
async def long(start, script):
    """Megabytes of log, of which little is live."""
    driver = await start(policy="off")
    script.add([raw_call("Unknown", '{"big": 123456789012345678901234567890}')])
    for turn in range(12):
        script.add(Reply([say(f"turn {turn} " + "long " * 40_000)]))
        await driver.say("talk")
        await driver.compact()
    await driver.say("the live end")
    await driver.agent.close()
    return find(driver.agent.id)


def traced(path):
    tracemalloc.start()
    try:
        return snapshot.load(path), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


async def test_resuming_follows_the_live_context_and_the_snapshot_is_never_the_truth(long):
    quick, peak = traced(long)
    size = long.stat().st_size
    assert quick.snapshot_offset == size > 2_000_000 and peak < size / 10
    saved = long.with_suffix("") / "view.snapshot"
    saved.write_bytes(saved.read_bytes().replace(b"the live end", b"the dead end"))
    assert snapshot.load(long).view == quick.view
    shutil.rmtree(saved.parent)
    slow, peak = traced(long)
    assert slow.view == quick.view and not slow.snapshot_offset and peak < size / 2
    snapshot.save(long, size, slow.view)
    os.truncate(long, size - 10)
    assert snapshot.load(long).damaged


def test_the_manual_names_every_record_and_field():
    manual = (Path(__file__).parents[2] / "docs/transcripts.md").read_text()
    for kind in get_args(Record):
        [row] = re.findall(rf"^\| `{kind.__struct_config__.tag}` \|.*", manual, re.MULTILINE)
        assert [name for name in kind.__struct_fields__ if f"`{name}`" not in row] == ["id", "at"]
