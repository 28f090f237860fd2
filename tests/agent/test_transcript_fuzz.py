"""Damages a real log at random. Whatever is left must load, page both ways, and make a valid request."""

import os
import random
import re
from itertools import pairwise

import pytest

from agent.conversations import find
from agent.transcript import Reader, parse
from bench.testbed import Reply, call, say
from compaction.records import Prompt
from tests.agent.faults import bash, picture, prose
from tests.driver import sent

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 25))


def damaged(log, rng):
    lines = log.splitlines(keepends=True)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(lines))
        line = lines[at]
        cut = rng.randrange(len(line) + 1)
        number = rng.choice([*re.finditer(rb'(?<=[:,\[])(?<!"version":)\d+', line)][:12] or [None])
        words = rng.choice([*re.finditer(rb'(?<=:")[^"\\]+', line)] or [None])
        lines[at] = (
            rng.choice(
                [
                    b"",
                    line[:cut],
                    line[:cut] + b"\n",
                    line + rng.choice(lines),
                    line[:cut] + b"\0" * rng.choice([1, 70_000]) + line[cut + 1 :],
                    line[:cut] + rng.randbytes(1) + line[cut + 1 :],
                    b"[" * 5_000 + b"\n" + line,
                    number
                    and line[: number.start()]
                    + rng.choice([b"0", b"-1", b"7", b"99999"])
                    + line[number.end() :],
                    words and line[: words.start()] + rng.choice([b"", b" ", b"x"]) + line[words.end() :],
                ]
            )
            or b""
        )
    return b"".join(lines)


@pytest.fixture
async def recorded(start, script, root):
    """A closed conversation with parallel calls, thinking, media, two compactions and a rewind."""
    (root / "a.txt").write_text(prose(1_000))
    driver = await start(compaction={"keep_results": 1, "verbatim": 0})
    for turn in range(6):
        reads = [call("Read", file_path="a.txt"), call("Grep", pattern="nowhere")]
        script.add(Reply([say("Looking."), *reads], thinking_tokens=50), bash("echo é"), prose(300))
        await driver.say(f"question {turn}", media=[picture()] * (turn == 5))
        if turn in (1, 2):
            await driver.compact()
        if turn == 4:
            await driver.agent.history.rewind(driver.records(Prompt)[-1].id)
    await driver.agent.close()
    return driver, find(driver.agent.id)


async def test_both_directions_and_look_up_by_id_find_every_whole_line(recorded):
    _, path = recorded
    log, reader = path.read_bytes(), Reader(path)
    whole = set(log.splitlines())
    for seed in range(ROUNDS * 4):
        path.write_bytes(broken := damaged(log, rng := random.Random(seed)))
        reported = []
        forwards, backwards = list(reader.forwards(damaged=reported)), list(reader.backwards())
        intact = {parse(line).id for line in whole & set(broken.split(b"\n"))}
        assert intact <= {record.id for record in forwards} == {record.id for record in backwards}, seed
        if any(later.id <= earlier.id for later, earlier in pairwise(backwards)):
            assert reported, seed  # Look-up by id relies on the order, so the user is told that it is broken.
            continue
        assert backwards == forwards[::-1], seed
        for record in rng.sample(forwards, 5):
            assert next(reader.backwards(before=record.id + 1)) == record == next(reader.since(record.id)), (
                seed
            )


async def test_a_damaged_log_resumes_and_the_turn_is_answered(recorded, server):
    driver, path = recorded
    log = path.read_bytes()
    for seed in range(ROUNDS):
        path.write_bytes(damaged(log, random.Random(seed)))
        await driver.open(path.stem)
        ended = await driver.say(f"seed {seed}")
        assert ended.reason == "done" and f"seed {seed}" in sent(server.requests[-1]), (seed, ended)
        await driver.restart()
        assert f"seed {seed}" in await driver.agent.history.recall(f"seed {seed}"), seed
        await driver.agent.close()
