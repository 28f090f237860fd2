"""All the configured servers, and which of their tools are worth their tokens in every request."""

import asyncio
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from agent.setup.mcp.listing import Listed, prefix_of
from agent.setup.mcp.server import Server, State, starting
from agent.setup.mcp.tools import Gateway, RemoteTool
from agent.setup.schema import Settings
from tools.base import Tool

MAX_ANNOUNCEMENT_CHARACTERS = 6_000


class ServerStatus(Struct, frozen=True):
    name: str
    state: State
    tools: tuple[str, ...]  # The full names of all that it offers.
    tokens: int  # An estimate, for those of them that fit the budget.
    error: str


class McpHub:
    def __init__(self, settings: Settings, root: Path, env: Mapping[str, str]) -> None:
        self._budget = settings.mcp_tokens
        self._servers = [
            Server(name, config, root, env) for name, config in sorted(settings.mcp_servers.items())
        ]
        self._gateway = Gateway(self._servers)

    def start(self) -> None:
        for server in self._servers:
            server.start()

    async def read_caches(self) -> None:
        for server in self._servers:
            server.prepare()
        for server in self._servers:
            await server.cache_read.wait()

    async def start_unknown(self) -> None:
        """Only the servers with no cached listing. Each of the rest starts with its first call."""
        await self.read_caches()
        for server in starting(self._servers):
            server.start()

    def tools(self) -> list[Tool[Any]]:
        if not self._servers:
            return []
        return [self._gateway, *(RemoteTool(server, listed) for server, listed in self._within_budget())]

    def find(self, name: str) -> Tool[Any] | None:
        if name == self._gateway.name and self._servers:
            return self._gateway
        for server in self._servers:
            if listed := server.listed(name):
                return RemoteTool(server, listed)
        # A resumed conversation may call a tool before its server has said what it offers.
        for server in self._servers:
            if server.state != "connected" and name.startswith(prefix_of(server.name)):
                return RemoteTool(server, Listed(name, "", "", {}, sendable=False))
        return None

    def unwrap(self, name: str, input: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The call that a call through `Mcp` stands for, so that rules and hooks judge the real one."""
        if name == self._gateway.name:
            target, arguments = input.get("tool"), input.get("arguments") or {}
            if isinstance(target, str) and isinstance(arguments, dict) and self.find(target):
                return (target, arguments) if target != name else (name, input)
        return name, input

    def announcement(self, advertised: Collection[str]) -> str:
        """Tells the model of the tools that it can reach only through `Mcp`."""
        unlisted = [
            [tool.name for tool in server.listing if tool.name not in advertised] for server in self._servers
        ]
        unlisted = [names for names in unlisted if names]
        unlisted += [[f"those of {server.name}, which is starting"] for server in starting(self._servers)]
        if not unlisted:
            return ""
        lines = ["More MCP tools. Get a schema with the Mcp tool's `search`, then call the tool through Mcp:"]
        share = MAX_ANNOUNCEMENT_CHARACTERS // len(unlisted)
        for names in unlisted:
            line = ", ".join(names)
            if len(line) > share:
                line = f"{line[:share].rpartition(', ')[0]} and more: {len(names)} in all"
            lines.append(line)
        return "\n".join(lines)

    def problems(self) -> list[str]:
        return [
            f"The MCP server {server.name} failed: {server.error}" for server in self._servers if server.error
        ]

    def status(self) -> list[ServerStatus]:
        sent = self._within_budget()
        return [
            ServerStatus(
                name=server.name,
                state=server.state,
                tools=tuple(tool.name for tool in server.listing),
                tokens=sum(listed.tokens for owner, listed in sent if owner is server),
                error=server.error,
            )
            for server in self._servers
        ]

    async def reconnect(self, name: str) -> None:
        """Returns once the new attempt has worked or failed."""
        for server in self._servers:
            if server.name == name:
                await server.connect(afresh=True)

    async def close(self) -> None:
        await asyncio.gather(*(server.stop() for server in self._servers))

    def _within_budget(self) -> list[tuple[Server, Listed]]:
        """Small servers go first, so that a large one cannot crowd them out."""
        chosen: dict[str, tuple[Server, Listed]] = {}
        room = self._budget
        for server in sorted(self._servers, key=lambda server: len(server.listing)):
            for listed in server.listing:
                if listed.sendable and listed.name not in chosen and listed.tokens <= room:
                    chosen[listed.name] = server, listed
                    room -= listed.tokens
        return [chosen[name] for name in sorted(chosen)]
