"""Whatever happens, in whatever order, the promises hold. Each seed is one random day's work."""

import asyncio
import contextlib
import os
import random

import pytest

from agent import archive, context
from agent.context import Refused
from agent.events import Recorded, TurnEnded
from bench.testbed import ApiError, Reply, call, say
from compaction.blocks import Media
from compaction.records import Prompt, Result
from compaction.replay import TakenBack
from tests.compaction.work import text, words_of
from tests.driver import refusals, sent

WINDOW = 20_000
PICTURE = Media("image/png", "AAAA")


class Day:
    def __init__(self, seed, root, script, wait):
        self.chance, self.root, self.script, self.wait = random.Random(seed), root, script, wait
        self.serial = 0
        self.must_be_sent = {}  # The current request and the pins, as words by record id.
        self.missing = []
        script.summary = self.summary

    def settings(self):
        chance = self.chance
        layers = {
            layer: chance.random() < 0.8 for layer in ("microcompact", "collapse", "auto_compact", "priced")
        }
        return {
            "model": chance.choice(["claude-opus-5-5"] * 3 + ["claude-opus-4-5"]),
            "context_window": WINDOW,
            "policy": chance.choice(["balanced", "balanced", "classic"]),
            "compaction": layers
            | {"max_messages": chance.choice([0, 0, 12]), "max_age": chance.choice([6, 200])},
        }

    def summary(self, request):
        failures = [" ", Reply([say("cut")], stop_reason="max_tokens"), call("Glob", pattern="*")]
        failures.append(ApiError("Overloaded", 529, "overloaded_error", {"retry-after": "0"}))
        return self.chance.choice(failures) if self.chance.random() < 0.25 else text("summary", 150)

    def a_call(self):
        self.serial += 1
        name, size = f"f{self.serial}", self.chance.choice([20, 300, 900, 2_500, 9_000])
        (self.root / name).write_text(text(name, size))
        return self.chance.choice(
            [
                call("Read", file_path=name),
                call("Read", file_path=name),
                call("Write", file_path=f"new-{name}", content=text(name, min(size, 900))),
                call("Glob", pattern="*.nothing"),
                call("Bash", command="refused"),
            ]
        )

    def checked(self, reply):
        def step(request):
            self.missing += [
                words for words in list(self.must_be_sent.values()) if words not in sent(request)
            ]
            if words_of(request).get(self.must_be_sent.get("current"), "current") != "current":
                self.missing.append("the current request's mark")
            return reply

        return step

    async def work(self, driver):
        chance = self.chance
        self.script.steps.clear()
        for _ in range(chance.randrange(7)):
            calls = [self.a_call() for _ in range(chance.choice([1, 1, 3]))]
            self.script.add(self.checked(Reply([say("Next."), *calls], chance.choice([0, 60]))))
        self.script.add(self.checked(Reply([say("Done.")], chance.choice([0, 60]))))
        self.serial += 1
        self.must_be_sent["current"] = words = f"request <{self.serial}>"
        driver.agent.submit(words)
        if chance.random() < 0.3:  # It rides along with the request.
            driver.agent.submit(text("paste", chance.choice([20, 1_500])), chance.choice([[], [PICTURE]]))
        if chance.random() < 0.25:
            for _ in range(chance.randrange(12)):
                if isinstance(await driver.until((Recorded, TurnEnded)), TurnEnded):
                    return
            driver.agent.interrupt()
        ended = await driver.until(TurnEnded)
        assert ended.reason in ("done", "interrupted"), ended
        if (
            ended.reason == "interrupted"
        ):  # Its request may yet reach the server, and must not meet a newer script.
            self.must_be_sent.pop("current")
            driver.agent.take_back()
            await asyncio.sleep(0.02)

    async def steer(self, driver):
        chance, control = self.chance, driver.agent.context
        entries = [entry for entry in control.entries() if entry.id > 0]
        if not entries:
            return
        one, other = chance.choice(entries), chance.choice(entries)
        action = chance.choice(
            [
                context.Drop(one.id),
                context.RestoreItem(one.id),
                context.CollapseRange(one.id, other.id),
                context.EditSummary(one.id, "By hand."),
                context.Undo(),
                context.Undo(),
            ]
        )
        with contextlib.suppress(Refused):
            await control.preview(action)
            await control.perform(action)

    async def pin(self, driver):
        control = driver.agent.context
        small = [e for e in control.entries() if e.label.startswith(("user", "Read")) and e.tokens < 400]
        if small and len(self.must_be_sent) < 3:
            entry = self.chance.choice(small)
            with contextlib.suppress(Refused):
                await control.perform(context.PinItem(entry.id))
                record = await archive.fetch(driver.agent._conversation, entry.id)
                words = record.blocks[-1].text
                self.must_be_sent[entry.id] = words.split("\n")[0].split("\t")[-1][:30]

    async def restart(self, driver):
        live = driver.agent._conversation
        await driver.restart(**(self.settings() if self.chance.random() < 0.3 else {}))
        if live.path.exists() and live.view.choices["model"] == driver.agent.model.name:
            assert driver.agent._conversation.view == live.view

    async def rewind(self, driver):
        if prompts := await driver.agent.history.prompts():
            await driver.agent.history.rewind(self.chance.choice(prompts[-3:]).id)
            pins = driver.agent._conversation.view.pins
            self.must_be_sent = {id: words for id, words in self.must_be_sent.items() if id in pins}

    async def compact(self, driver):
        await driver.compact()

    async def shell(self, driver):
        driver.agent.shell("seq 700")
        await driver.until(TurnEnded)

    async def pause(self, driver):
        self.wait(self.chance.choice([400, 4_000]))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FOLDLINE_SEEDS", 10))))
async def test_every_request_is_valid_fits_and_holds_what_it_must(seed, start, script, server, root, wait):
    day = Day(seed, root, script, wait)
    server.window = WINDOW
    driver = await start(permissions={"allow": ["Write"]}, **day.settings())
    moves = (
        [day.work] * 6
        + [day.steer] * 3
        + [day.pin, day.restart, day.rewind, day.compact, day.shell, day.pause]
    )
    for _ in range(45):
        await day.chance.choice(moves)(driver)
    await day.restart(driver)
    assert [error for error in refusals(server) if error != "Overloaded"] == []
    assert day.missing == [] and driver.layers

    conversation = driver.agent._conversation
    taken_back = TakenBack(conversation.view.takebacks)
    said = [record for record in driver.records((Prompt, Result)) if not taken_back.rewound(record.id)]
    assert [await archive.fetch(conversation, record.id) for record in said] == said
