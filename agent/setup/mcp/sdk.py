"""All that touches the MCP SDK. It is slow to import, so `server` loads this module in a thread."""

import asyncio
import base64
import logging
import os
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, TextIO

import httpx2
import msgspec
from jsonschema import Draft202012Validator  # type: ignore[import-untyped]
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client import stdio
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from agent.setup.mcp.listing import MAX_DESCRIPTION_CHARACTERS, MAX_TOOLS, Listed, name_of
from agent.setup.schema import McpServer
from tools.base import Output, ToolError
from tools.media import check_media
from tools.text import count

MAX_PAGES = 100
STDERR_TAIL_BYTES = 500

# With no handler, logging would print the SDK's tracebacks over the screen.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())
stdio.PROCESS_TERMINATION_TIMEOUT = 0.3  # Before SIGTERM. At its 2 s, a hung server would hold up our exit.

_METASCHEMA = Draft202012Validator(Draft202012Validator.META_SCHEMA)


class Session:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def list_tools(self, server: str) -> list[Listed]:
        if self._client.server_capabilities.tools is None:
            return []
        tools: list[types.Tool] = []
        cursor = None
        for _ in range(MAX_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor) or len(tools) >= MAX_TOOLS:
                break
        return await asyncio.to_thread(_listing, server, tools[:MAX_TOOLS])

    async def call(self, name: str, arguments: dict[str, Any], progress: Callable[[str], None]) -> Output:
        """Raises ConnectionError if the server has gone, and ToolError for any other failure."""

        async def report(done: float, total: float | None, message: str | None) -> None:
            if message:
                progress(f"{message}\n")

        try:
            result = await self._client.call_tool(name, arguments, progress_callback=report)  # type: ignore[arg-type]
        except (ConnectionClosedError, SessionNotFoundError) as error:
            raise ConnectionError(str(error)) from error
        except (MCPError, RuntimeError, ValueError) as error:
            raise ToolError(f"The MCP call failed: {error}") from None
        return await _output(result)


@asynccontextmanager
async def connect(
    config: McpServer, root: Path, env: dict[str, str], stderr: bytearray, on_change: Callable[[], None]
) -> AsyncIterator[Session]:
    async def on_message(message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            on_change()

    async with AsyncExitStack() as stack:
        if config.command:
            program = StdioServerParameters(
                command=config.command, args=list(config.args), env=env | config.env, cwd=root
            )
            transport = stdio.stdio_client(program, stack.enter_context(_keeping_tail(stderr)))
        elif config.type == "sse":
            transport = sse_client(config.url, config.headers)
        else:
            # Making a client loads the certificates, which is slow. Our own deadlines replace its timeouts.
            http = await asyncio.to_thread(httpx2.AsyncClient, headers=config.headers, timeout=None)
            transport = streamable_http_client(config.url, http_client=await stack.enter_async_context(http))
        client = Client(transport, message_handler=on_message, cache=None, validate_tool_results=False)
        yield Session(await stack.enter_async_context(client))


@contextmanager
def _keeping_tail(tail: bytearray) -> Iterator[TextIO]:
    """A pipe of which only the end is kept: it is where a server says why it failed."""
    loop = asyncio.get_running_loop()
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with open(reader, "rb", buffering=0) as source, open(writer, "w") as sink:  # noqa: PTH123

        def drain() -> None:
            tail[:] = (tail + (source.read(65_536) or b""))[-STDERR_TAIL_BYTES:]

        loop.add_reader(reader, drain)
        try:
            yield sink
        finally:
            loop.remove_reader(reader)
            drain()


def _listing(server: str, tools: list[types.Tool]) -> list[Listed]:
    listing: dict[str, Listed] = {}
    for remote_name, tool in sorted({tool.name: tool for tool in tools}.items()):
        name = name_of(server, remote_name, taken=listing)
        schema = {key: value for key, value in tool.input_schema.items() if key != "$schema"}
        description = (tool.description or tool.title or remote_name).strip()[:MAX_DESCRIPTION_CHARACTERS]
        listing[name] = Listed(name, remote_name, description, schema, _sendable(schema))
    return list(listing.values())


def _sendable(schema: dict[str, Any]) -> bool:
    return (
        schema.get("type") == "object"
        and not schema.keys() & {"oneOf", "anyOf", "allOf"}
        and _METASCHEMA.is_valid(schema)
        and all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", key) for key in schema.get("properties", ()))
    )


async def _output(result: types.CallToolResult) -> Output:
    texts, media = [], []
    for block in result.content:
        match block:
            case (
                types.TextContent(text=text)
                | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
            ):
                texts.append(text)
            case (
                types.ImageContent(data=data)
                | types.EmbeddedResource(resource=types.BlobResourceContents(blob=data))
            ):
                try:
                    media.append(await check_media(base64.b64decode(data)))
                except (ToolError, ValueError):
                    texts.append("[Data that is not a usable image or PDF.]")
            case types.ResourceLink():
                texts.append(f"[A link to {block.name}: {block.uri}]")
            case _:
                texts.append(f"[Content of type {block.type}, which cannot be shown.]")
    if not texts and result.structured_content is not None:
        texts.append(msgspec.json.encode(result.structured_content).decode())
    text = "\n".join(texts).strip() or "(no text)"
    brief = "failed" if result.is_error else count(text.count("\n") + 1, "line")
    return Output(text, brief=brief, is_error=bool(result.is_error), media=tuple(media))
