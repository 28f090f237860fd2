"""A server's tool as one of ours, and the fixed tool through which the rest are found and called."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from agent.setup.mcp.listing import Listed
from agent.setup.mcp.server import Server, starting
from tools.base import Access, Context, Output, Tool, ToolError
from tools.workspace import Workspace

MAX_MATCHES = 5
SUBJECT_CHARACTERS = 100


class RemoteTool(Tool[dict[str, Any]]):
    def __init__(self, server: Server, listed: Listed) -> None:
        self.name = listed.name
        self.description = listed.description
        self._server = server
        self._schema = listed.schema

    def schema(self) -> dict[str, Any]:
        return self._schema

    def parse(self, raw: Mapping[str, Any]) -> dict[str, Any]:
        return dict(raw)  # The server is the judge of its own arguments.

    def subject(self, args: dict[str, Any], workspace: Workspace) -> str:
        first = next((value for value in args.values() if isinstance(value, str)), "")
        return first[:SUBJECT_CHARACTERS].partition("\n")[0]

    async def access(self, args: dict[str, Any], workspace: Workspace) -> Access:
        return Access(external=True, preview=msgspec.json.format(msgspec.json.encode(args)).decode())

    async def run(self, args: dict[str, Any], context: Context) -> Output:
        return await self._server.call(self.name, args, context.progress)


class GatewayArguments(Struct):
    search: Annotated[str, Meta(description="Keywords or tool names.")] = ""
    tool: Annotated[str, Meta(description="The full name, mcp__server__tool.")] = ""
    arguments: dict[str, Any] = {}


class Gateway(Tool[GatewayArguments]):
    """It only searches. The hub turns a call into the real tool's first, so that none escapes the rules."""

    name = "Mcp"
    description = (
        "Reach MCP tools that are not in your tool list. Give `search` to get the schemas of matching tools, "
        "then `tool` and `arguments` to call one."
    )
    arguments = GatewayArguments
    parallel = True

    def __init__(self, servers: Sequence[Server]) -> None:
        self._servers = servers

    def subject(self, args: GatewayArguments, workspace: Workspace) -> str:
        return args.search or args.tool

    async def run(self, args: GatewayArguments, context: Context) -> Output:
        if args.tool:
            raise ToolError(f"There is no MCP tool {args.tool!r}. Find its full name with `search`.")
        for server in self._servers:  # A cached listing may be out of date.
            server.start()
        # A server that has not answered yet is waited for only while the search could be for it.
        while not (matches := self._search(args.search)) or self._named_and_starting(args.search):
            if not (awaited := self._named_and_starting(args.search) or starting(self._servers)):
                break
            await _first_known(awaited)
        if not matches:
            servers = "\n".join(map(_summary, self._servers))
            return Output(f"No tool matches. The servers:\n{servers}", brief="no match")
        found = (
            f"{tool.name}: {tool.description}\nSchema: {msgspec.json.encode(tool.schema).decode()}"
            for tool in matches
        )
        late = (
            f"{server.name} is still starting: name it to wait for it." for server in starting(self._servers)
        )
        return Output("\n\n".join([*found, *late]), brief=f"{len(matches)} found")

    def _named_and_starting(self, query: str) -> list[Server]:
        return [server for server in starting(self._servers) if server.name.lower() in query.lower()]

    def _search(self, query: str) -> list[Listed]:
        tools = [tool for server in self._servers for tool in server.listing]
        words = set(re.findall(r"[\w-]+", query.lower()))
        if named := [tool for tool in tools if tool.name.lower() in words]:
            return named

        def score(tool: Listed) -> int:
            name, description = tool.name.lower(), tool.description.lower()
            return sum(3 * (word in name) + (word in description) for word in words)

        return sorted(filter(score, tools), key=score, reverse=True)[:MAX_MATCHES]


async def _first_known(servers: Sequence[Server]) -> None:
    waits = [asyncio.create_task(server.known.wait()) for server in servers]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()


def _summary(server: Server) -> str:
    return f"- {server.name}: {server.state}, {len(server.listing)} tools. {server.error}".strip()
