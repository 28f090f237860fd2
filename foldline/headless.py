"""`--print`: one turn, as text or JSON. docs/headless.md is its manual."""

import asyncio
import os
import signal
import sys
import time
from pathlib import Path

import msgspec
from msgspec import Struct

from agent.agent import Agent
from agent.events import EndReason, Event, Notice, Recorded, Retrying, TurnEnded
from agent.setup.schema import Settings
from agent.setup.trust import pending_trust
from compaction.blocks import text_of
from compaction.records import Boundary, Prompt, Record, Reply, Result, Setup, Spend, Usage
from foldline.usage import OutputFormat, fail
from tui.text import printable, tokens

EXIT_CODES: dict[EndReason, int] = {
    "done": 0,
    "error": 1,
    "max_turns": 3,
    "max_budget": 3,
    "prompt_too_long": 4,
    "max_output": 4,
    "refusal": 5,
    "interrupted": 5,  # By a hook. A signal has its own code.
}
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Line(Struct, tag_field="type"):
    pass


class _Init(_Line, tag="init"):
    session_id: str
    model: str
    cwd: str
    permission_mode: str


class _Notice(_Line, tag="notice"):
    level: str
    text: str


class _ApiUsage(Struct):
    input_tokens: int
    cache_read_input_tokens: int
    cache_creation_input_tokens: int
    output_tokens: int


class _Denial(Struct):
    tool_name: str
    subject: str


class _Outcome(_Line, tag="result"):
    subtype: str
    is_error: bool
    result: str
    session_id: str
    num_turns: int
    duration_ms: int
    total_cost_usd: float | None
    usage: _ApiUsage
    context_tokens: int
    permission_denials: list[_Denial]


async def run_headless(
    settings: Settings, root: Path, conversation: str | None, prompt: str, form: OutputFormat
) -> int:
    untrusted = await pending_trust(root)
    agent = await Agent.open(settings, root, conversation, interactive=False)
    signalled: asyncio.Future[int] = asyncio.Future()

    def stop(number: int) -> None:
        if not signalled.done():
            signalled.set_result(number)
        agent.interrupt()

    try:
        for number in _ENDING_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
        printer = _Printer(agent, form)
        if untrusted:
            printer.show(
                Notice("This folder's own settings are off until you run `foldline trust`.", "warning")
            )
        agent.warm_up()
        ended = await _run(agent, printer, prompt)
        printer.finish(ended)
        if signalled.done():
            return 128 + signalled.result()
        # A conversation that was resumed once is likely to be resumed again, and the summary is paid for.
        if conversation and ended.reason == "done":
            settling = asyncio.create_task(agent.settle())
            signalled.add_done_callback(lambda _: settling.cancel())
            await asyncio.wait([settling])
        return EXIT_CODES[ended.reason]
    except OSError as error:  # The agent reports its own, so this is standard output's.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the exit would try to flush it.
        if isinstance(error, BrokenPipeError):
            return 128 + signal.SIGPIPE
        fail(f"The output cannot be written: {error.strerror}.", EXIT_CODES["error"])
    finally:
        await agent.close()


async def _run(agent: Agent, printer: "_Printer", prompt: str) -> TurnEnded:
    command, focus = [*prompt.split(None, 1), ""][:2]
    if command == "/compact":
        agent.compact(focus)
    else:
        agent.submit(prompt)
    events = agent.events()
    while not isinstance(event := await anext(events), TurnEnded):
        printer.show(event)
    return event


class _Printer:
    def __init__(self, agent: Agent, form: OutputFormat) -> None:
        self._agent, self._form = agent, form
        self._began = time.monotonic()
        self._usage = Usage()
        self._denials: list[_Denial] = []
        if form == "stream-json":
            _print_json(_Init(agent.id, agent.model.name, printable(str(agent.root)), agent.permissions.mode))

    def show(self, event: Event) -> None:
        if self._form == "steps" and isinstance(event, Recorded) and (line := _told(event.record)):
            _write(printable(line).encode())
        match event:
            case Recorded(Reply() | Spend() as billed):
                self._usage += billed.usage
            case Recorded(Result(brief="refused") as result):
                self._denials.append(_Denial(result.tool, result.subject))
                self._aside(f"refused: {result.tool} {result.subject[:200]}")
            case Recorded(Boundary() as boundary) if self._form != "steps":
                self._aside(_told(boundary))
            case Notice():
                self._notice(event.level, event.text)
            case Retrying():
                self._notice("retry", f"{event.cause}. Retrying in {event.seconds:.0f} s.")
        if (
            self._form == "stream-json"
            and isinstance(event, Recorded)
            and not isinstance(event.record, Setup)
        ):
            _print_json(event.record)

    def finish(self, ended: TurnEnded) -> None:
        done, usage, agent = ended.reason == "done", self._usage, self._agent
        if self._form.endswith("json"):
            _print_json(
                _Outcome(
                    subtype="success" if done else ended.reason,
                    is_error=not done,
                    result=ended.text,
                    session_id=agent.id,
                    num_turns=ended.steps,
                    duration_ms=round(1000 * (time.monotonic() - self._began)),
                    total_cost_usd=round(agent.spent(), 6) if agent.model.prices else None,
                    usage=_ApiUsage(usage.uncached, usage.cache_read, usage.written, usage.output),
                    context_tokens=agent.gauge().tokens,
                    permission_denials=self._denials,
                )
            )
        elif done and self._form == "text":
            _write(printable(ended.text).encode())
        if not done:
            print(f"foldline: {printable(ended.text)}", file=sys.stderr)

    def _notice(self, level: str, text: str) -> None:
        if self._form == "stream-json":
            _print_json(_Notice(level, printable(text)))
        self._aside(text)

    def _aside(self, text: str) -> None:
        if self._form != "stream-json":
            print(printable(text), file=sys.stderr)


def _told(record: Record) -> str:
    match record:
        case Prompt():
            return f"› {record.shown}"
        case Reply():
            return text_of(record.blocks)
        case Result():
            subject = " ".join(record.subject[:200].split())
            return f"● {record.tool}  {' · '.join(filter(None, [subject, record.brief]))}"
        case Boundary():
            sizes = f"{tokens(record.tokens_before)} → {tokens(record.tokens_after)}"
            return f"── {' + '.join(record.layers)} · {sizes} · {record.trigger} ──"
    return ""


def _print_json(line: Struct) -> None:
    _write(msgspec.json.encode(line))


def _write(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()
