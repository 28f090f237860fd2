"""`foldline doctor`: tries each thing that a conversation depends on, and says what to do where one fails."""

import asyncio
import shlex
from pathlib import Path
from typing import Any

from msgspec import Struct

from agent.client import NO_KEY, Client
from agent.failures import Failure
from agent.models import full_name
from agent.setup.environment import child_environment
from agent.setup.instructions import Instructions
from agent.setup.mcp import McpHub
from agent.setup.settings import Settings, SettingsError, load_settings
from agent.setup.skills import Skills
from agent.setup.sources import read_sources
from agent.setup.trust import pending_trust
from agent.stream import Completion
from tools import process, ripgrep
from tools.base import ToolError
from tools.text import count

ANSWER_SECONDS = 60  # A local server may first have to load its model.
PROBE_TOKENS = 16


class Check(Struct, frozen=True):
    name: str
    ok: bool
    detail: str


async def examine(root: Path, flags: dict[str, Any]) -> list[Check]:
    local = [await _ripgrep(root), await _instructions(root), await _skills(root)]
    try:
        settings = await load_settings(root, flags)
    except SettingsError as error:
        # Going on with the defaults could send the key to a server that the user did not mean.
        return [Check("settings", False, str(error)), *_untried("key", "server", "model"), *local]
    files = ", ".join({str(source.path): None for source in await asyncio.to_thread(read_sources, root)})
    service, servers = await asyncio.gather(_service(settings), _mcp(settings, root))
    return [Check("settings", True, files or "The defaults."), *service, *local, await _trust(root), *servers]


def _untried(*names: str) -> list[Check]:
    return [Check(name, False, "Not tried.") for name in names]


async def _service(settings: Settings) -> list[Check]:
    """Only a real request shows that the key may use the model, so it sends one of a few tokens."""
    client, name = Client(settings), full_name(settings.model)
    if client.lacks_key:
        return [Check("key", False, NO_KEY), *_untried("server", "model")]
    server = Check("server", True, f"{client.server.rpartition('@')[2]} answers.")  # Less any password.
    body = {"model": name, "max_tokens": PROBE_TOKENS, "messages": [{"role": "user", "content": "Say OK."}]}
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await client.stream(body, (), ANSWER_SECONDS, Completion(), lambda event: None)
            await client.describe(name)
    except TimeoutError:
        return _blame(f"No reply in {ANSWER_SECONDS} s.", server)
    except Failure as failure:
        return _blame(str(failure), server)
    finally:
        await client.close()
    model = client.catalogue.model(name)
    window = settings.context_window or model.window
    price = "" if model.prices else " Its price is unknown."
    detail = f"{name} replies. Its window is taken to be {window:,} tokens.{price}"
    return [Check("key", True, "Accepted, or not needed."), server, Check("model", True, detail)]


def _blame(sentence: str, server: Check) -> list[Check]:
    if "API key" in sentence:
        return [Check("key", False, sentence), *_untried("server", "model")]
    if "know the model" in sentence:
        return [Check("key", True, "Not refused."), server, Check("model", False, sentence)]
    return [*_untried("key"), Check("server", False, sentence), *_untried("model")]


async def _ripgrep(root: Path) -> Check:
    try:
        program = ripgrep.locate()
    except ToolError as error:
        return Check("ripgrep", False, str(error))
    ran = await process.run(f"{shlex.quote(program)} --version", root, child_environment())
    said = (ran.stdout or ran.stderr).partition("\n")[0]
    return Check("ripgrep", ran.code == 0, f"{program}: {said}")


async def _instructions(root: Path) -> Check:
    instructions = Instructions(root)
    paths = ", ".join(str(found.path) for found in await instructions.at_start())
    problems = " ".join(instructions.problems.values())
    return Check("instructions", not problems, problems or paths or "None. /init drafts an AGENTS.md.")


async def _skills(root: Path) -> Check:
    skills = Skills(root)
    await skills.discover()
    problems = " ".join(skills.problems.values())
    return Check("skills", not problems, problems or ", ".join(skill.name for skill in skills.all) or "None.")


async def _trust(root: Path) -> Check:
    request = await pending_trust(root)
    if request is None:
        return Check("trust", True, "Nothing waits for it.")
    return Check("trust", False, f"These are off until you run `foldline trust`:\n{request.description}")


async def _mcp(settings: Settings, root: Path) -> list[Check]:
    hub = McpHub(settings, root, child_environment())
    try:
        await asyncio.gather(*map(hub.reconnect, settings.mcp_servers))
        return [
            Check(f"MCP {server.name}", not server.error, server.error or count(len(server.tools), "tool"))
            for server in hub.status()
        ]
    finally:
        await hub.close()
