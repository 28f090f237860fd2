import asyncio
import base64
import io
import os
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer

import pytest
from PIL import Image

from agent.setup.environment import child_environment
from agent.setup.mcp import McpHub, server
from agent.setup.schema import McpServer, Settings
from tests.agent.setup import mcp_server
from tools.base import Attachment, Context, ToolError
from tools.workspace import Workspace


def sample(**options):
    return McpServer(command=sys.executable, args=("-S", mcp_server.__file__), **options)


@pytest.fixture
async def start(repo):
    hubs = []

    async def start(mcp_tokens=5_000, wait=True, **servers):
        hub = McpHub(Settings(mcp_servers=servers, mcp_tokens=mcp_tokens), repo.path, child_environment())
        hubs.append(hub)
        hub.start()
        await hub.read_caches()
        async with asyncio.timeout(20):
            while wait and any(server.state == "connecting" for server in hub.status()):
                await asyncio.sleep(0.01)
        return hub

    yield start
    for hub in hubs:
        await hub.close()


@pytest.fixture
def call(repo):
    async def call(hub, name, /, **arguments):
        name, arguments = hub.unwrap(name, arguments)
        tool = hub.find(name)
        return await tool.run(tool.parse(arguments), Context(Workspace(repo.path, repo.path, repo.path, {})))

    return call


def names(hub):
    return [tool.name for tool in hub.tools()]


async def test_tools_of_every_page_are_offered_and_nothing_reaches_the_terminal(start, call, capfd):
    hub = await start(s=sample())
    short = ["die", "echo", "grow", "hang", "pid", "reply_with", "variable"]
    assert names(hub) == ["Mcp", *(f"mcp__s__{name}" for name in short)]
    assert (await call(hub, "mcp__s__echo", text="héllo")).text == "héllo"
    access = await hub.find("mcp__s__echo").access({"text": "all of it"}, None)
    assert access.external and "all of it" in access.preview
    assert capfd.readouterr() == ("", "")


async def test_a_schema_that_the_api_would_refuse_is_only_announced(start):
    hub = await start(s=sample())
    assert hub.announcement(names(hub)).splitlines()[1:] == ["mcp__s__either"]
    assert hub.announcement([*names(hub), "mcp__s__either"]) == ""


async def test_past_the_budget_tools_are_searched_for_and_called_through_the_gateway(start, call):
    hub = await start(mcp_tokens=40, s=sample())
    assert names(hub) == ["Mcp", "mcp__s__die"]
    assert 0 < hub.status()[0].tokens <= 40
    assert (await call(hub, "Mcp", search="say again")).text.startswith(
        "mcp__s__echo: Say the text again.\nSchema"
    )
    assert "s: connected, 8 tools" in (await call(hub, "Mcp", search="weather")).text
    wrapped = {"tool": "mcp__s__echo", "arguments": {"text": "hi"}}
    assert hub.unwrap("Mcp", wrapped) == ("mcp__s__echo", {"text": "hi"})
    assert (await call(hub, "Mcp", **wrapped)).text == "hi"


@pytest.mark.parametrize("target", ["Bash", "Mcp", "mcp__s__missing"])
async def test_the_gateway_reaches_only_mcp_tools(start, call, target):
    with pytest.raises(ToolError, match="no MCP tool"):
        await call(await start(s=sample()), "Mcp", tool=target)


async def test_a_slow_server_is_offered_from_the_cache_and_a_call_waits_for_it(start, call, repo):
    first = await start(s=sample())
    hold = repo.write("hold", "")
    second = await start(wait=False, s=sample())
    assert names(second) == names(first)
    assert second.status()[0].state == "connecting"
    waiting = asyncio.create_task(call(second, "mcp__s__echo", text="late"))
    hold.unlink()
    assert (await waiting).text == "late"


async def test_a_server_that_never_answers_fails_alone(start, repo, monkeypatch):
    working = await start(s=sample())
    monkeypatch.setattr(server, "CONNECT_SECONDS", 0.1)
    hub = await start(mute=McpServer(command="sleep", args=("100",)))
    assert [(status.state, status.error) for status in hub.status()] == [("failed", "No answer in 0.1 s.")]
    assert working.status()[0].state == "connected"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (McpServer(command="./no-such-program"), "no-such-program"),
        (McpServer(command="sh", args=("-c", "echo needs a token >&2; exit 1")), "needs a token"),
        (McpServer(command="echo", args=("${NOT_SET_ANYWHERE}",)), "NOT_SET_ANYWHERE"),
    ],
)
async def test_a_failure_names_its_cause(start, call, config, cause):
    hub = await start(bad=config)
    assert cause in hub.status()[0].error
    with pytest.raises(ToolError, match=cause):
        await call(hub, "mcp__bad__anything")


async def test_a_server_that_dies_is_started_again_by_the_next_call(start, call):
    hub = await start(s=sample())
    with pytest.raises(ToolError, match="went away"):
        await call(hub, "mcp__s__die")
    assert hub.status()[0].state == "failed"
    assert (await call(hub, "mcp__s__echo", text="back")).text == "back"


async def test_a_call_that_hangs_times_out_and_the_connection_lives(start, call):
    hub = await start(s=sample(timeout=0.5))
    before = await call(hub, "mcp__s__pid")
    with pytest.raises(ToolError, match=r"no answer in 0\.5 s"):
        await call(hub, "mcp__s__hang")
    assert await call(hub, "mcp__s__pid") == before


async def test_reconnecting_and_closing_end_the_process(start, call):
    hub = await start(s=sample())
    first = int((await call(hub, "mcp__s__pid")).text)
    await hub.reconnect("s")
    second = int((await call(hub, "mcp__s__pid")).text)
    await hub.close()
    for pid in (first, second):
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


async def test_a_changed_list_is_fetched_again(start, call):
    hub = await start(s=sample())
    await call(hub, "mcp__s__grow")
    async with asyncio.timeout(20):
        while "mcp__s__sprout" not in names(hub):
            await asyncio.sleep(0.01)
    assert len(hub.status()[0].tools) == 9


async def test_variables_are_filled_but_never_with_our_key(start, call, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-the-test")
    monkeypatch.setenv("COLOUR", "teal")
    hub = await start(s=sample(env={"GIVEN": "${COLOUR} ${SIZE:-large} ${ANTHROPIC_API_KEY:-withheld}"}))
    assert (await call(hub, "mcp__s__variable", text="GIVEN")).text == "teal large withheld"
    assert (await call(hub, "mcp__s__variable", text="ANTHROPIC_API_KEY")).text == "unset"


async def test_each_kind_of_result(start, call):
    hub = await start(s=sample())
    failed = await call(hub, "mcp__s__reply_with", content=[{"type": "text", "text": "no"}], isError=True)
    assert (failed.text, failed.is_error) == ("no", True)
    assert (await call(hub, "mcp__s__reply_with", content=[], structuredContent={"n": 1})).text == '{"n":1}'
    sound = await call(hub, "mcp__s__reply_with", content=[{"type": "audio", "data": "", "mimeType": "a/b"}])
    assert "cannot be shown" in sound.text
    Image.new("RGB", (2, 2)).save(png := io.BytesIO(), "PNG")
    data = base64.b64encode(png.getvalue()).decode()
    images = [{"type": "image", "data": one, "mimeType": "image/gif"} for one in (data, "AAAA")]
    shown = await call(hub, "mcp__s__reply_with", content=images)
    assert shown.media == (Attachment("image/png", data),) and "not a usable image" in shown.text
    with pytest.raises(ToolError, match="MCP call failed"):
        await call(hub, "mcp__s__reply_with", content="not a list")


async def test_http_with_headers_and_then_a_server_that_has_gone(start, call, monkeypatch):
    monkeypatch.setenv("TOKEN", "t0ken")
    with ThreadingHTTPServer(("127.0.0.1", 0), mcp_server.Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{http.server_port}/mcp"
        hub = await start(web=McpServer(url=url, headers={"Authorization": "Bearer ${TOKEN}"}))
        assert (await call(hub, "mcp__web__variable", text="Authorization")).text == "Bearer t0ken"
        http.shutdown()
    with pytest.raises(ToolError, match="MCP server web"):
        await call(hub, "mcp__web__echo")
    assert hub.status()[0].state == "failed"


async def test_without_servers_there_is_no_tool(start):
    hub = await start()
    assert (hub.tools(), hub.find("Mcp"), hub.announcement([])) == ([], None, "")


def test_importing_the_set_up_loads_no_heavy_library():
    modules = ", ".join(
        f"agent.setup.{name}" for name in ("mcp", "settings", "skills", "hooks", "instructions")
    )
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mcp", "yaml", "filelock", "httpx2", "tree_sitter", "PIL"} & set(loaded)
