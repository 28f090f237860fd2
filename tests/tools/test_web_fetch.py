import asyncio
import gzip
import os
from pathlib import Path

import pytest

from tools import web_fetch
from tools.base import ToolError

HTML = "200 OK\r\nContent-Type: text/html"
PAGES = {
    "/page": (HTML, b'<meta charset="latin-1"><script>x()</script><h1>Caf\xe9</h1><a href="/a">a_b</a>'),
    "/long": ("200 OK\r\nContent-Type: text/plain; charset=nonsense", b"line\n" * 20_000),
    "/here": ("302 Found\r\nLocation: /page", b""),
    "/away": ("302 Found\r\nLocation: http://localhost:PORT/page", b""),
    "/round": ("302 Found\r\nLocation: /round", b""),
    "/gone": ("404 Not Found", b"no such page"),
    "/swollen": ("200 OK\r\nContent-Encoding: gzip", gzip.compress(b"x" * 11_000_000)),
    "/binary": ("200 OK", b"\0\1"),
    "/fake.png": ("200 OK\r\nContent-Type: image/png", b"<html>"),
    "/deep": (HTML, b"<div>" * 3_000),
}


@pytest.fixture
async def site(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    async def serve(reader, writer):
        path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
        if path in PAGES:
            head, body = PAGES[path]
            writer.write(f"HTTP/1.0 {head.replace('PORT', str(port))}\r\n\r\n".encode() + body)
        else:
            await reader.read()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        yield f"http://127.0.0.1:{port}"


@pytest.mark.parametrize("path", ["/page", "/here"])
async def test_html_comes_as_markdown(call, site, path):
    assert (await call("WebFetch", url=site + path)).text == "# Café\n\n[a_b](/a)"


async def test_a_redirect_to_another_host_is_not_followed(call, site):
    text = (await call("WebFetch", url=f"{site}/away")).text
    assert text.endswith(f"fetch {site.replace('127.0.0.1', 'localhost')}/page")


async def test_a_long_page_is_spilled(call, site):
    assert Path((await call("WebFetch", url=f"{site}/long")).spilled).read_text().count("line") == 20_000


@pytest.mark.parametrize(
    ("path", "complaint"),
    [
        ("/round", "redirects more than"),
        ("/gone", "HTTP 404 Not Found\nno such page"),
        ("/swollen", "is over 10,000,000 bytes"),
        ("/binary", "is binary"),
        ("/fake.png", "not a valid image"),
        ("/deep", "nested too deeply"),
    ],
)
async def test_a_failure_is_explained(call, site, path, complaint):
    with pytest.raises(ToolError, match=complaint):
        await call("WebFetch", url=site + path)


async def test_a_silent_server_is_given_up_on(call, site, monkeypatch):
    monkeypatch.setattr(web_fetch, "FETCH_SECONDS", 0.1)
    with pytest.raises(ToolError, match="took over"):
        await call("WebFetch", url=f"{site}/silent")


async def test_the_host_that_is_judged_is_the_one_that_would_be_called(access):
    assert (await access("WebFetch", url="https://docs.test@LOCALHOST:8/a")).host == "localhost"


@pytest.mark.parametrize("url", ["file:///a", "docs.test/a", "http://", "http://[", "http://localhost:99999"])
async def test_other_addresses_are_refused_before_asking(access, url):
    with pytest.raises(ToolError, match="not a valid http"):
        await access("WebFetch", url=url)
