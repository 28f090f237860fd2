"""Someone at the keyboard: they press keys and read the screen."""

import asyncio
import os
import re
from pathlib import Path

from textual import events
from textual.keys import _character_to_key

SNAPSHOTS = Path(__file__).with_name("snapshots")
PATIENCE_SECONDS = 20


async def until(condition, describe=lambda: ""):
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not (result := condition()):
                await asyncio.sleep(0.02)
    except TimeoutError:
        raise AssertionError(f"It never happened.\n{describe()}") from None
    return result


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def agent(self):
        return self.app.chat.agent

    @property
    def draft(self):
        return self.app.chat.box.text

    @property
    def screen(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    @property
    def gauge(self):
        return self.screen.splitlines()[-1]

    async def press(self, *keys):
        """All at once, as a terminal delivers fast typing."""
        for key in keys:
            event = events.Key(_character_to_key(key), key) if len(key) == 1 else events.Key(key, None)
            self.app.post_message(event)
        await self.pilot.pause(0)

    async def type(self, text):
        await self.press(*text)

    async def send(self, text):
        await self.press(*text, "enter")

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause(0)

    async def until(self, condition):
        return await until(condition, lambda: self.screen)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def stops_seeing(self, text):
        await self.until(lambda: text not in self.screen)

    async def has_draft(self, text):
        await self.until(lambda: self.draft == text)

    async def chat(self, text, reply):
        await self.send(text)
        await self.sees(reply)
        await self.idle()

    async def idle(self):
        await self.until(lambda: not self.agent.busy and "esc to interrupt" not in self.screen)

    async def is_asked(self, *texts):
        await self.sees(*texts, "enter confirm")

    async def matches(self, name):
        """The screen above the gauge is as stored, figures apart. UPDATE_SNAPSHOTS=1 stores it afresh."""
        await self.pilot.pause()
        rows = self.screen.splitlines()[:-1]
        shown = "".join(re.sub(r" +[\d.]+k?$", "", row) + "\n" for row in rows)
        path = SNAPSHOTS / f"{name}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            path.write_text(shown, "utf-8")
        assert shown == path.read_text("utf-8")
