"""The one way to start a child, cut off from our terminal, and to end it with all that it started."""

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import cast

from msgspec import Struct

GRACE_SECONDS = 0.5  # Between the request to end and the kill.
DRAIN_SECONDS = 0.1  # How long to wait, after an exit, for a pipe that a grandchild may hold for ever.
MAX_CAPTURED_BYTES = 1_000_000  # Of each stream, in `run`.

Sink = Callable[[bytes], None]


class Child(asyncio.SubprocessProtocol):
    """A process in a session of its own. Unlike asyncio's Process, it tells an exit from a closed pipe."""

    def __init__(self, sinks: Mapping[int, Sink]) -> None:
        self._sinks = sinks
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._sinks[fd](data)

    def process_exited(self) -> None:
        self._exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()
        self._transport.close()

    @property
    def alive(self) -> bool:
        """Whether it, or anything that it started, still runs."""
        pid = self._transport.get_pid()
        may_be = not self._drained.is_set() or _signal(pid, 0)  # Seldom, and the full answer is slower.
        return may_be and bool(_groups_in(pid))

    @property
    def code(self) -> int:
        """After its exit: the exit code, as a shell would give it."""
        code = self._transport.get_returncode() or 0
        return code if code >= 0 else 128 - code

    async def wait(self) -> None:
        """Until it has exited, and its output so far has been delivered."""
        await self._exited.wait()
        await _briefly(self._drained, DRAIN_SECONDS)

    async def end(self) -> None:
        pid = self._transport.get_pid()
        groups = {pid, *_groups_in(pid)}
        try:
            for group in groups:
                _signal(group, signal.SIGTERM)
            await _briefly(self._drained, GRACE_SECONDS)
        finally:
            for group in groups:
                _signal(group, signal.SIGKILL)
        await self.wait()
        self._transport.close()

    def abandon(self) -> None:
        """Kills it at once, for a caller that has read enough and cannot wait."""
        if not self._exited.is_set():
            _signal(self._transport.get_pid(), signal.SIGKILL)


async def start(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    stdout: Sink,
    stderr: Sink | None = None,
    stdin: bytes = b"",
) -> Child:
    """Without a sink of its own, stderr joins stdout. Raises OSError if the program cannot start."""
    spawning = asyncio.get_running_loop().subprocess_exec(
        lambda: Child({1: stdout, 2: stderr or stdout}),
        *argv,
        cwd=cwd,
        env=env,
        stdin=PIPE if stdin else DEVNULL,
        stdout=PIPE,
        stderr=PIPE if stderr else STDOUT,
        start_new_session=True,
    )
    starting = asyncio.ensure_future(spawning)
    try:
        transport, child = await asyncio.shield(starting)
    except (
        asyncio.CancelledError
    ):  # Left to itself, asyncio would kill only the shell and wait for its children.
        with contextlib.suppress(OSError):
            await (await starting)[1].end()
        raise
    if stdin:
        pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        pipe.write(stdin)
        pipe.write_eof()
    return child


class Finished(Struct, frozen=True):
    code: int
    stdout: str
    stderr: str
    timed_out: bool = False


async def run(
    command: str, cwd: Path, env: Mapping[str, str], stdin: bytes = b"", timeout: float = 60
) -> Finished:
    """Runs a bash command to its end. Its timeout, or cancelling, ends everything that it started."""
    stdout, stderr = bytearray(), bytearray()
    child = await start(["bash", "-c", command], cwd, env, keep_in(stdout), keep_in(stderr), stdin)
    timed_out = not await finishes(child, timeout)
    return Finished(child.code, stdout.decode(errors="replace"), stderr.decode(errors="replace"), timed_out)


async def finishes(child: Child, seconds: float) -> bool:
    """Whether it exits in time. If it does not, or the wait is cancelled, it is ended."""
    try:
        async with asyncio.timeout(seconds):
            await child.wait()
    except TimeoutError:
        await child.end()
        return False
    except asyncio.CancelledError:
        await child.end()
        raise
    return True


def keep_in(buffer: bytearray) -> Sink:
    return lambda data: buffer.extend(data[: MAX_CAPTURED_BYTES - len(buffer)])


async def _briefly(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _groups_in(session: int) -> set[int]:
    """Those that still run. `timeout` and `set -m` make groups of their own, which only /proc shows."""
    if sys.platform != "linux":
        return {session} if _signal(session, 0) else set()
    groups = set()
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(entry.name)) == session:
                state, _, group, *_ = (entry / "stat").read_bytes().rpartition(b")")[2].split()
                if state != b"Z":  # In a container, nothing may ever reap an orphan.
                    groups.add(int(group))
    return groups


def _signal(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):  # macOS says the second of a group of zombies.
        return False
    return True
