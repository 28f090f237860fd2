"""The gauge against a server whose tokenizer is not ours, on this project's own source and prose."""

import random
from pathlib import Path

import pytest

from agent.events import Recorded, TurnEnded
from bench.testbed import Reply, Script, Server, call, say
from compaction import records
from compaction.tokens import count_text
from tests.driver import Driver

SOURCES = sorted(Path(records.__file__).parent.parent.glob("[act]*/*.py"))


@pytest.mark.parametrize("scale", [1.2, 1.5, 1.8])
async def test_it_is_within_3_percent_and_within_10_after_a_compaction(root, monkeypatch, scale):
    chance, script = random.Random(1), Script(summary=f"<summary>{'The parser was read. ' * 60}</summary>")
    for number, source in enumerate(chance.sample(SOURCES, 60)):
        (root / f"{number}.py").write_text(source.read_text())
        script.add(Reply([say("Next one."), call("Read", file_path=f"{number}.py")], chance.choice([0, 300])))
    with Server(script, tokenizer=count_text, scale=scale) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        driver = await Driver(root, {"compaction": {"working_set": 40_000, "verbatim": 8_000}}).open()
        shown = []  # What the gauge says while the server holds each request.
        for step in script.steps:
            step.hold = lambda: shown.append(driver.agent.gauge().tokens)
        driver.agent.submit("Read them all.")
        await driver.until(TurnEnded)
        await driver.agent.close()
    replies = [event.record for event in driver.seen(Recorded) if isinstance(event.record, records.Reply)]
    errors = [abs(said / reply.usage.prompt - 1) for said, reply in zip(shown, replies, strict=False)]
    compactions = [
        abs(boundary.tokens_after / settled.usage.prompt - 1)
        for boundary, settled in zip(
            driver.records(records.Boundary), driver.records(records.Settled), strict=True
        )
    ]
    steady = sorted(errors[4:])
    print(
        f"scale {scale}: 95th percentile {steady[len(steady) * 95 // 100]:.2%}, compactions {max(compactions):.2%}"
    )
    assert steady[len(steady) * 95 // 100] < 0.03 and max(compactions) < 0.10
