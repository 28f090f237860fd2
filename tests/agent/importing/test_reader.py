import base64
import io
import json
import re
import tracemalloc

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from agent.importing import ImportFailed, read_foreign, reader
from compaction.blocks import Media, Text, calls_in, text_of
from compaction.records import Note, Prompt, Reply, Result, Todo

WHEN = "2026-01-01T00:00:00.000Z"


def line(kind, uuid, parent, **fields):
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "timestamp": WHEN, **fields}


def user(uuid, parent, content, **fields):
    return line("user", uuid, parent, message={"role": "user", "content": content}, **fields)


def assistant(uuid, parent, *content, group=None, **fields):
    blocks = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    return line(
        "assistant", uuid, parent, message={"id": group or uuid, "model": "m", "content": blocks}, **fields
    )


def use(id, name="Read", **input):
    return {"type": "tool_use", "id": id, "name": name, "input": input}


def result(uuid, parent, call, content, **fields):
    return user(uuid, parent, [{"type": "tool_result", "tool_use_id": call, "content": content, **fields}])


def pi(id, parent, role, content, **fields):
    message = {"role": role, "content": content, **fields}
    return {"type": "message", "id": id, "parentId": parent, "timestamp": WHEN, "message": message}


@pytest.fixture
def read(tmp_path):
    def read(*lines, start="", end="\n"):
        path = tmp_path / "foreign.jsonl"
        text = "".join((entry if isinstance(entry, str) else json.dumps(entry)) + end for entry in lines)
        path.write_bytes((start + text).encode())
        imported = read_foreign(path)
        records = list(imported.records)
        check_sendable(records)
        return records, imported

    return read


def check_sendable(records):
    assert isinstance(records[0], Prompt | Note)
    owed, ids = [], []
    for record in records:
        msgspec.json.encode(record)
        if isinstance(record, Result):
            assert (record.call, record.tool) == owed.pop(0)
        else:
            assert not owed
        blocks = [Text(record.text)] if isinstance(record, Note) else record.blocks
        assert blocks and all(block.text.strip() for block in blocks if isinstance(block, Text))
        for call in calls_in(blocks):
            assert isinstance(record, Reply)
            assert re.fullmatch(r"[\w-]+ [\w-]{1,64}", f"{call.id} {call.name}", re.ASCII)
            owed.append((call.id, call.name))
            ids.append(call.id)
    assert not owed and len(ids) == len(set(ids))


def said(records):
    return [record.text if isinstance(record, Note) else text_of(record.blocks) for record in records]


def test_a_split_reply_with_parallel_calls_is_put_together(read):
    records, imported = read(
        {"type": "file-history-snapshot"},
        user("u", None, "compare them"),
        assistant("a0", "u", {"type": "thinking", "thinking": "hm", "signature": "s"}, group="m"),
        assistant("a1", "a0", "Reading.", group="m"),
        assistant("a2", "a1", use("one", file_path="a.py"), group="m"),
        assistant("a3", "a2", use("two", file_path="b.py"), group="m"),
        result("r2", "a3", "two", [{"type": "text", "text": "B"}]),
        result("r1", "a2", "one", "A"),
        assistant("end", "r1", "They differ."),
    )
    assert said(records) == ["compare them", "Reading.", "A", "B", "They differ."]
    assert [record.subject for record in records[2:4]] == ["a.py", "b.py"]
    assert {record.at for record in records} == {1767225600}
    assert (imported.source, imported.skipped) == (
        "Claude Code",
        {"file-history-snapshot record": 1, "thinking": 1},
    )


def test_rewinds_retries_side_chains_and_repeats_are_left_out(read):
    records, imported = read(
        user("u", None, "start"),
        assistant("failed", "u", "half a rep"),
        assistant("a", "u", "ready"),
        user("old", "a", "first try"),
        assistant("old reply", "old", "first answer"),
        user("new", "a", "second try"),
        user("new", "a", "second try"),
        assistant("new reply", "new", "second answer"),
        user("side", None, "a sub-task", isSidechain=True),
        line("progress", "late", "old reply"),
    )
    assert said(records) == ["start", "ready", "second try", "second answer"]
    assert imported.skipped == {"abandoned branch": 4, "repeated line": 1, "side chain": 1}


def test_work_beside_a_progress_line_or_behind_a_broken_link_is_kept(read):
    records, _ = read(
        user("u", None, "start"),
        assistant("a", "u", use("c")),
        line("progress", "p", "a"),
        result("r", "a", "c", "content"),
        assistant("b", "r", "done"),
        user("u2", "p", "next"),
        assistant("b2", "never written", "also done"),
    )
    assert said(records) == ["start", "", "content", "done", "next", "also done"]


def test_history_before_a_compaction_replaces_its_summary(read):
    before = [user("u", None, "never push"), assistant("a", "u", "noted")]
    after = [
        line("system", "b", None, subtype="compact_boundary", logicalParentUuid="a"),
        user("s", "b", "the summary", isCompactSummary=True),
        user("u2", "s", "go on"),
    ]
    assert said(read(*before, *after)[0]) == ["never push", "noted", "go on"]
    assert [type(record) for record in read(*after)[0]] == [Note, Prompt]


def test_only_what_the_user_typed_becomes_their_words(read):
    refusal = "The user doesn't want to proceed with this tool use. To go on, the user said:\nuse uv"
    command = "<command-message>fix</command-message><command-name>/fix</command-name>"
    command += "<command-args>a<b</command-args>"
    records, _ = read(
        user("1", None, command),
        user("2", "1", "The body of the command", isMeta=True),
        assistant("3", "2", use("c", "Bash", command="pip install x")),
        line("attachment", "4", "3", attachment={"type": "queued_command", "prompt": "and lint"}),
        result("5", "4", "c", refusal, is_error=True),
        user("6", "5", "[Request interrupted by user]"),
        user("7", "6", "<local-command-stdout>ok</local-command-stdout>"),
    )
    prompts = [record for record in records if isinstance(record, Prompt)]
    assert said(prompts) == ["/fix a<b", "and lint", "use uv"]
    assert [prompt.steering for prompt in prompts] == [False, True, True]


def test_images_and_the_todo_list_carry_over(read):
    Image.new("RGB", (2, 2)).save(png := io.BytesIO(), "PNG")
    data = base64.b64encode(png.getvalue()).decode()
    image, broken = (
        {"type": "image", "source": {"media_type": "image/gif", "data": d}} for d in (data, "AAAA")
    )
    todos = [{"content": "test", "status": "pending", "activeForm": "Testing"}]
    records, imported = read(
        user("u", None, [image, broken, {"type": "hologram"}]),
        assistant("a", "u", use("c", "TodoWrite", todos=todos)),
        result("r", "a", "c", ""),
    )
    assert records[0].blocks[0] == Media("image/png", data)
    assert records[2].todos == (Todo("test", "pending"),)
    assert imported.skipped == {"hologram block": 1, "image block": 1}


def test_a_damaged_file_saved_on_windows_loses_only_its_damage(read):
    records, imported = read(
        user("u", None, "cut \ud83d emoji 😀"),
        assistant("a", "u", use("c")),
        json.dumps(result("r", "a", "c", "lost"))[:50],
        result("stray", "r", "unknown", "x"),
        start="\ufeff",
        end="\r\n\r\n",
    )
    assert said(records)[0] == "cut ? emoji 😀"
    assert records[-1].is_error
    assert imported.skipped == {"damaged line": 1, "missing result": 1, "result without a call": 1}


def test_pi_follows_its_tree_and_takes_our_tool_names(read):
    call = {
        "type": "toolCall",
        "id": "call_1|fc.1",
        "name": "edit",
        "arguments": {"path": "a", "oldText": "x"},
    }
    records, imported = read(
        {"type": "session", "version": 3, "id": "s"},
        pi("1", None, "user", "start"),
        pi("2", "1", "assistant", [{"type": "text", "text": "abandoned"}]),
        {"type": "model_change", "id": "3", "parentId": "1"},
        pi("4", "3", "assistant", [call]),
        pi("5", "4", "toolResult", [{"type": "text", "text": "edited"}], toolCallId="call_1|fc.1"),
        pi("6", "5", "bashExecution", "", command="cat private", output="x", excludeFromContext=True),
        pi("7", "6", "bashExecution", "", command="ls", output="a"),
    )
    assert said(records) == ["start", "", "edited", "The user ran:\n$ ls\na"]
    assert (records[2].tool, records[1].blocks[0].input) == ("Edit", {"file_path": "a", "old_string": "x"})
    assert (imported.source, imported.skipped["abandoned branch"]) == ("pi", 1)


def test_a_file_without_links_is_read_in_order(read):
    records, _ = read(
        pi("", None, "user", "one"), pi("", None, "assistant", "two"), pi("", None, "user", "three")
    )
    assert said(records) == ["one", "two", "three"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read: No such file"),
        (b"", "no messages of Claude Code or pi"),
        (json.dumps(user("u", None, "hi")).encode("utf-16"), "Expected UTF-8"),
        (json.dumps(user("u", None, "hi", isSidechain=True)).encode(), r"side chain \(1\)"),
        (b"x" * 2_000, "a line of 1,000 bytes"),
    ],
)
def test_what_cannot_be_imported_says_why(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(reader, "MAX_LINE_BYTES", 1_000)
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(ImportFailed, match=cause):
        read_foreign(tmp_path / "file")


def test_memory_does_not_follow_the_size_of_the_file(tmp_path):
    path = tmp_path / "large.jsonl"
    with path.open("w") as file:
        for n in range(200):
            print(json.dumps(assistant(f"a{n}", f"r{n - 1}", use("c"))), file=file)
            print(json.dumps(result(f"r{n}", f"a{n}", "c", "x" * 100_000)), file=file)
    tracemalloc.start()
    total = sum(isinstance(record, Result) for record in read_foreign(path).records)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 200 and peak < path.stat().st_size / 10


ids = st.sampled_from("abcdefgh")
parents = st.none() | ids
texts = st.sampled_from(["", " ", "words", "\udc00", "<system-reminder>x", "<command-message>"])
blocks = st.lists(
    st.builds(use, ids, texts)
    | st.fixed_dictionaries(
        {"type": st.just("tool_result"), "tool_use_id": ids, "content": texts | st.none()}
    )
    | st.fixed_dictionaries({"type": st.just("toolCall"), "id": ids, "name": texts, "arguments": texts})
    | st.fixed_dictionaries(
        {"type": st.sampled_from(["text", "thinking", "image"]), "text": texts | st.none()}
    ),
    max_size=3,
)
claude_lines = st.builds(user, ids, parents, texts | blocks) | st.builds(
    lambda id, parent, content, group: assistant(id, parent, *content, group=group),
    ids,
    parents,
    blocks,
    parents,
)
roles = st.sampled_from(["user", "assistant", "toolResult", "custom"])
pi_lines = st.builds(pi, ids, parents, roles, texts | blocks, toolCallId=ids)


@settings(derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck))
@given(st.lists(claude_lines, max_size=10) | st.lists(pi_lines, max_size=10))
def test_any_tangle_gives_a_conversation_that_can_be_sent_or_a_refusal(read, lines):
    try:
        read(*lines)
    except ImportFailed as error:
        assert "no messages" in str(error)
