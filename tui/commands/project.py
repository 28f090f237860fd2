"""Commands about the project's set-up."""

from agent.setup.instructions import INIT_PROMPT, remember
from tui.chat import Chat
from tui.commands.base import CommandError
from tui.text import counted, tokens


async def init(chat: Chat, argument: str) -> None:
    chat.agent.submit(INIT_PROMPT, typed="/init")


async def remember_line(chat: Chat, line: str) -> None:
    if not line:
        raise CommandError("Say what to remember, such as /remember Run the tests with make check.")
    path = await remember(chat.agent.root, line)
    chat.tell(f"Added to {path.name}: {line}")


async def mcp(chat: Chat, name: str) -> None:
    names = [server.name for server in chat.agent.mcp.status()]
    if name and name not in names:
        raise CommandError(f"There is no MCP server named {name}. Configured: {', '.join(names) or 'none'}.")
    if name:
        chat.tell(f"Reconnecting to {name}…")
        chat.run_worker(_reconnect(chat, name))  # A slow server must not hold up the next prompt.
    elif names:
        _report(chat, names)
    else:
        chat.tell(
            "No MCP servers are configured. Add them to .mcp.json, or to [mcp_servers] in the settings."
        )


async def _reconnect(chat: Chat, name: str) -> None:
    await chat.agent.mcp.reconnect(name)
    _report(chat, [name])


def _report(chat: Chat, names: list[str]) -> None:
    for server in chat.agent.mcp.status():
        if server.name in names:
            offer = f"{counted(len(server.tools), 'tool')} · {tokens(server.tokens)} tokens in each request"
            detail = f"{server.error} · /mcp {server.name} tries again" if server.error else offer
            chat.tell(f"{server.name} · {server.state} · {detail}", "warning" if server.error else "info")
