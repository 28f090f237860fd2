"""A conversation view above a prompt, with a log for it to page through."""

from contextlib import asynccontextmanager

from msgspec.structs import replace
from textual.app import App
from textual.widgets import Input

from agent.events import Recorded
from compaction.blocks import Text
from compaction.records import Prompt, Reply, Result
from tui.conversation.view import ConversationView


def prompt(text, **fields):
    return Prompt(blocks=(Text(text),), **fields)


def reply(*blocks):
    blocks = tuple(Text(block) if isinstance(block, str) else block for block in blocks)
    return Reply(model="model", blocks=blocks, stop_reason="end_turn")


def result(text, tool="Bash", call="call", **fields):
    return Result(call=call, tool=tool, blocks=(Text(text),), **fields)


class Stage(App):
    AUTO_FOCUS = "Input"

    def __init__(self, records):
        super().__init__()
        self.records = [replace(record, id=number) for number, record in enumerate(records, 1)]
        self.states = {}
        self.sizes = {}
        self.fetched = 0
        self.view = ConversationView()

    def compose(self):
        yield self.view
        yield Input(compact=True)

    async def page(self, before, limit):
        records = self.records[: before - 1 if before else None][-limit:]
        self.fetched += len(records)
        return records

    async def attach(self):
        await self.view.attach(self.page, lambda record: self.states.get(record, "verbatim"), self.sizes.get)

    def record(self, *records):
        for record in records:
            self.records.append(replace(record, id=len(self.records) + 1))
            self.view.handle(Recorded(self.records[-1]))

    async def rows(self):
        """What is on screen once all is still, without the thumb."""
        self.view.draw()
        await self.workers.wait_for_complete()
        self.view.draw()
        strips = self.view.render_lines(self.view.size.region)
        return [strip.text.removesuffix("▐").rstrip() for strip in strips]

    async def shown(self):
        return "\n".join(await self.rows()).rstrip()

    async def row_of(self, text):
        return next(y for y, row in enumerate(await self.rows()) if text in row)

    def styled(self, wanted):
        """The pieces of text on screen whose style is wanted."""
        strips = self.view.render_lines(self.view.size.region)
        return [segment.text for strip in strips for segment in strip if wanted(segment.style)]


@asynccontextmanager
async def staged(*records, size=(80, 24)):
    stage = Stage(records)
    async with stage.run_test(size=size) as stage.pilot:
        await stage.attach()
        yield stage
