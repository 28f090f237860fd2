"""The installed command, in a real terminal."""

import asyncio
import fcntl
import os
import pty
import re
import signal
import struct
import sys
import termios
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from bench.testbed import blocks, call
from tests.tui.user import until

LEAVE_SCREEN = "\x1b[?1049l"


class Terminal:
    def __init__(self):
        self.near, self.far = pty.openpty()
        fcntl.ioctl(self.near, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
        self._output = bytearray()
        asyncio.get_running_loop().add_reader(self.near, self._read)

    def _read(self):
        with suppress(OSError):
            self._output += os.read(self.near, 65_536)

    @property
    def output(self):
        return self._output.decode(errors="replace")

    def type(self, text):
        os.write(self.near, text.encode())

    async def shows(self, text):
        await until(lambda: text in self.output, lambda: repr(self.output[-3_000:]))


@asynccontextmanager
async def foldline_in_terminal(root, *arguments, **variables):
    terminal = Terminal()
    process = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("foldline"),
        *arguments,
        cwd=root,
        env=os.environ | {"TERM": "xterm-256color"} | variables,
        stdin=terminal.far,
        stdout=terminal.far,
        stderr=terminal.far,
        start_new_session=True,
    )
    try:
        yield terminal, process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        asyncio.get_running_loop().remove_reader(terminal.near)
        os.close(terminal.near)
        os.close(terminal.far)


async def test_a_whole_visit_without_colour(root, script, server):
    script.add(call("Bash", command="touch made"), "All finished.")
    editor = 'sh -c \'echo " and from the editor" >> "$0"\''
    async with foldline_in_terminal(root, NO_COLOR="1", VISUAL=editor) as (terminal, process):
        terminal.type("typed")  # Before Foldline has started.
        await terminal.shows("cache cold")
        terminal.type("\x07")
        await terminal.shows("from the editor")
        terminal.type("\r")
        await terminal.shows("enter confirm")
        assert "\x07" in terminal.output
        terminal.type("\r")
        await terminal.shows("All finished.")
        await terminal.shows("cache ")
        terminal.type("/quit\r")
        assert await process.wait() == 0
        await terminal.shows("--resume")
        assert termios.tcgetattr(terminal.far)[3] & termios.ECHO
    assert blocks(script.requests[0]["messages"][-1]["content"])[-1]["text"] == "typed and from the editor"
    assert (root / "made").exists()
    assert not re.search(r"\x1b\[(\d+;)*[349][0-8][;m]", terminal.output)


async def test_the_commonest_starts_do_without_the_parser(root, script, start):
    script.add("Said before.")
    driver = await start()
    await driver.say("hello")
    await driver.agent.close()
    for arguments in (["-c"], ["--resume", driver.agent.id]):
        async with foldline_in_terminal(root, *arguments, PYTHONPROFILEIMPORTTIME="1") as (terminal, _):
            await terminal.shows("Said before.")
        imported = set(re.findall(r"\| +(\w+)", terminal.output))
        assert "textual" in imported and "typer" not in imported


def is_alive(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, 0)
        return True
    return False


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
async def test_a_signal_ends_the_running_command_and_restores_the_terminal(root, server, number):
    record = root / "pid"
    async with foldline_in_terminal(root, "!echo $$ > pid; exec sleep 100") as (terminal, process):
        pid = int(await until(lambda: record.exists() and record.read_text()))
        process.send_signal(number)
        assert await process.wait() == 128 + number
        await terminal.shows(LEAVE_SCREEN)
    await until(lambda: not is_alive(pid))


async def test_a_paste_with_escape_codes_is_not_taken_for_keys(root, script, server):
    async with foldline_in_terminal(root) as (terminal, _):
        await terminal.shows("cache cold")
        terminal.type("\x1b[200~log\r\x1b[31mFAILED\x1b[0m\r!touch ran\rend\x1b[2")
        await asyncio.sleep(0.05)
        terminal.type("01~")
        await terminal.shows("Pasted #1")
        terminal.type("\r")
        await terminal.shows("Done.")
    assert (
        len(script.requests) == 1 and "!touch ran" in str(script.requests[0]) and not (root / "ran").exists()
    )
