import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agent.events import Answer, Question
from bench.testbed import Reply, call, say
from tests.arranging import NO_RULES, results, write
from tests.driver import refusals, sent

PAGE = {
    "type": "web_search_result",
    "url": "https://example.com/a",
    "title": "A",
    "encrypted_content": "SEALED",
}
SEARCHED = [
    {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "a"}},
    {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [PAGE]},
    say("Version 3 is out."),
]


@pytest.fixture
def site(tmp_path):
    write(tmp_path, "site/index.html", "<h1>Guide</h1><script>hidden()</script><p>" + "Install it. " * 200)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{web.server_port}/site"
        web.shutdown()


async def test_a_fetch_asks_once_for_its_host_and_is_cleared_like_any_result(start, script, site):
    script.add(*(call("WebFetch", url=site) for _ in range(3)))
    driver = await start(permissions=NO_RULES, policy="classic", compaction={"keep_results": 1})
    driver.answers = [Answer("always")]
    await driver.say("read the guide")
    assert [question.always for question in driver.seen(Question)] == ["WebFetch(domain:127.0.0.1)"]
    assert results(script.requests[1])[0].startswith("# Guide\n\nInstall it.")
    assert "microcompact" in driver.layers and sent(script.requests[-1]).count("# Guide") == 1


async def test_a_search_comes_back_as_plain_text_and_is_billed(start, script, server):
    script.add(call("WebSearch", query="newest version"), Reply(SEARCHED))
    driver = await start(permissions={"allow": ["WebSearch"]})
    await driver.say("search")
    assert results(script.requests[-1]) == ["Version 3 is out.\n\n- A: https://example.com/a"]
    assert "SEALED" not in sent(script.requests[-1]) and not refusals(server)
    assert driver.agent.bill().by_purpose["search"] > 0


async def test_a_server_that_cannot_search_does_not_pass_memory_off_as_the_web(start, script):
    script.add(call("WebSearch", query="newest version"), "I believe that it is 2.")
    await (await start(permissions={"allow": ["WebSearch"]})).say("search")
    assert results(script.requests[-1]) == ["This server ran no search. Use WebFetch instead."]
