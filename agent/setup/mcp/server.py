"""The life of one server: its cached listing, its connection, and coming back after it has gone."""

import asyncio
import contextlib
import importlib
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from agent.paths import cache_dir
from agent.setup.files import digest, write_private
from agent.setup.mcp.listing import Listed
from agent.setup.schema import McpServer
from tools.base import Output, ToolError

if TYPE_CHECKING:
    from agent.setup.mcp.sdk import Session

CONNECT_SECONDS = 30.0

State = Literal["connecting", "connected", "failed"]

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class Server:
    def __init__(self, name: str, config: McpServer, root: Path, env: Mapping[str, str]) -> None:
        self.name = name
        self.state: State = "connecting"
        self.error = ""
        self.listing: list[Listed] = []
        self.cache_read = asyncio.Event()
        self.known = asyncio.Event()  # There is a listing, cached or fresh, or there will be none.
        self._config = config
        self._root = root
        self._env = {**env, "CLAUDE_PROJECT_DIR": str(root)}
        self._cache = cache_dir() / "mcp" / f"{digest(repr((root, name, config)))}.json"
        self._session: Session | None = None
        self._task: asyncio.Task[None] | None = None
        self._attempted = asyncio.Event()
        self._wanted = asyncio.Event()
        self._restarting = asyncio.Lock()

    def start(self) -> None:
        self._wanted.set()
        self.prepare()

    def prepare(self) -> None:
        """Reads the cached listing. Connecting costs a second of processor time, so that waits for `start`."""
        if self._task is None:
            self.state, self.error = "connecting", ""
            self._attempted.clear()
            self._task = asyncio.create_task(self._live())

    async def stop(self) -> None:
        if task := self._task:
            # A second cancellation would cut short the SDK's ending of the process.
            if not task.cancelling():
                task.cancel()
            await asyncio.wait([task])
            self._task = None

    async def connect(self, afresh: bool = False) -> None:
        """Waits for the attempt under way to end, or makes a new one where the last has failed."""
        async with self._restarting:
            if afresh or self.state == "failed":
                await self.stop()
            self.start()
        await self._attempted.wait()

    def listed(self, name: str) -> Listed | None:
        return next((tool for tool in self.listing if tool.name == name), None)

    async def call(self, name: str, arguments: dict[str, Any], progress: Callable[[str], None]) -> Output:
        await self.connect()
        session = self._session
        if session is None:
            raise ToolError(f"The MCP server {self.name} is not available: {self.error}\nGo on without it.")
        if (tool := self.listed(name)) is None:
            raise ToolError(f"The MCP server {self.name} has no tool {name}. Search with the Mcp tool.")
        try:
            async with asyncio.timeout(self._config.timeout):
                return await session.call(tool.remote_name, arguments, progress)
        except TimeoutError:
            cause = f"gave no answer in {self._config.timeout:g} s"
        except ConnectionError as error:
            cause = "went away, and is started again on the next call"
            if session is self._session:
                self.state, self.error = "failed", str(error)
        raise ToolError(
            f"The MCP server {self.name} {cause}. Check whether the call took effect before a retry."
        )

    async def _live(self) -> None:
        stderr = bytearray()
        try:
            if not self.cache_read.is_set():
                await self._read_cache()
            await self._wanted.wait()
            await self._serve(stderr)
        except Exception as error:  # Whatever a server does, the conversation goes on.
            self.error = f"{_cause(error)}\n{stderr.decode(errors='replace')}".strip()
        finally:
            self.state, self._session = "failed", None
            for event in (self.cache_read, self.known, self._attempted):
                event.set()

    async def _serve(self, stderr: bytearray) -> None:
        config = _expanded(self._config, self._env)
        await asyncio.to_thread(importlib.import_module, "agent.setup.mcp.sdk")
        from agent.setup.mcp.sdk import connect

        changed = asyncio.Event()
        async with (
            asyncio.timeout(CONNECT_SECONDS) as deadline,
            connect(config, self._root, self._env, stderr, changed.set) as session,
        ):
            while True:
                changed.clear()
                self.listing = await session.list_tools(self.name)
                deadline.reschedule(None)
                with contextlib.suppress(OSError):  # The cache only saves time.
                    await asyncio.to_thread(write_private, self._cache, msgspec.json.encode(self.listing))
                self.state, self._session = "connected", session
                self.known.set()
                self._attempted.set()
                await changed.wait()

    async def _read_cache(self) -> None:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            self.listing = msgspec.json.decode(
                await asyncio.to_thread(self._cache.read_bytes), type=list[Listed]
            )
            self.known.set()
        self.cache_read.set()


def starting(servers: Iterable[Server]) -> list[Server]:
    """Those that have yet to say what they offer."""
    return [server for server in servers if not server.known.is_set()]


def _expanded(config: McpServer, env: Mapping[str, str]) -> McpServer:
    """Fills `${NAME}` and `${NAME:-default}`. `env` lacks our credentials, so no server can ask for them."""

    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name not in env and default is None:
            raise ValueError(f"${{{name}}} is not set, or holds Foldline's own credentials.")
        return env.get(name) or default or ""

    def fill(text: str) -> str:
        return _VARIABLE.sub(value, text)

    return msgspec.structs.replace(
        config,
        command=fill(config.command),
        args=tuple(map(fill, config.args)),
        url=fill(config.url),
        env={name: fill(text) for name, text in config.env.items()},
        headers={name: fill(text) for name, text in config.headers.items()},
    )


def _cause(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _cause(error.exceptions[0])
    if isinstance(error, TimeoutError):
        return f"No answer in {CONNECT_SECONDS:g} s."
    return str(error) or type(error).__name__
