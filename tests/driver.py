"""Drives the real agent as a front end does, and keeps all that it says."""

import asyncio
import json

from agent.agent import Agent
from agent.events import Answer, Notice, Question, Recorded, TurnEnded
from agent.setup.settings import load_settings
from compaction.records import Boundary


class Driver:
    def __init__(self, root, flags):
        self.root, self.flags = root, flags
        self.agent = None
        self.events = []
        self.answers = []  # For the next questions. Once they run out, the answer is no.

    async def open(self, conversation=None):
        self.agent = await Agent.open(await load_settings(self.root, self.flags), self.root, conversation)
        self._stream = self.agent.events()
        return self

    async def restart(self, **flags):
        await self.agent.close()
        self.flags = self.flags | flags
        await self.open(self.agent.id if self.agent.has_transcript else None)

    async def say(self, text, **options):
        self.agent.submit(text, **options)
        return await self.until(TurnEnded)

    async def compact(self, focus=""):
        self.agent.compact(focus)
        return await self.until(TurnEnded)

    async def until(self, kind, matches=lambda event: True):
        async with asyncio.timeout(60):
            while True:
                event = await anext(self._stream)
                self.events.append(event)
                if isinstance(event, kind) and matches(event):
                    return event
                if isinstance(event, Question) and not event.answer.done():
                    event.answer.set_result(self.answers.pop(0) if self.answers else Answer("no"))

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def records(self, kind):
        return [event.record for event in self.seen(Recorded) if isinstance(event.record, kind)]

    @property
    def layers(self):
        return [layer for boundary in self.records(Boundary) for layer in boundary.layers]

    @property
    def notices(self):
        return "\n".join(notice.text for notice in self.seen(Notice))


def sent(request):
    """A request's messages as one string, to look for words in."""
    return json.dumps(request["messages"], ensure_ascii=False)


def prefix(request):
    """What the cache is keyed on, block by block: all but the breakpoints."""
    blocks = [*request.get("tools", []), *request["system"]]
    blocks += [
        block | {"role": message["role"]} for message in request["messages"] for block in message["content"]
    ]
    return [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]


def extends(later, earlier):
    return prefix(later)[: len(prefix(earlier))] == prefix(earlier)


def refusals(server):
    return [exchange.error for exchange in server.exchanges if exchange.error]
