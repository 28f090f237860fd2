"""Servers that misbehave in ways that the strict fake cannot, and what the tests of them share."""

import base64
import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bench.testbed import ApiError, Reply, call, say, stream
from compaction.blocks import Media
from tests.driver import sent

SSE = {"content-type": "text/event-stream"}


@contextmanager
def raw_server(*answers):
    """Each answer is (status, headers, bytes or an iterator of them), or None to hang up. The last one repeats."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            seen.append({"path": self.path, "headers": self.headers, "body": body})
            if answer := answers[min(len(seen), len(answers)) - 1]:
                status, headers, content = answer
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.writelines([content] if isinstance(content, bytes) else content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.seen = f"http://127.0.0.1:{server.server_port}", seen
        server.handle_error = lambda *_: None  # The client hangs up on some answers.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def events(*content, stop="end_turn", **usage):
    message = {"content": content, "stop_reason": stop, "usage": {"output_tokens": 5} | usage}
    return list(stream.events(message))


def streamed(events):
    return 200, SSE, b"".join(map(stream.encode, events))


def answering(text, **usage):
    return streamed(events(say(text), **usage))


def refuse_when(server, matches, error):
    """Unlike a step of a script, it holds for every request."""
    respond = server.respond

    def choosy(request, tokens):
        if matches(request):
            raise error(request) if not isinstance(error, ApiError) else error
        return respond(request, tokens)

    server.respond = choosy


def holds(words):
    return lambda request: words in sent(request)


def bash(command, **reply):
    return Reply([call("Bash", command=command)], **reply)


def picture(colour="red"):
    from PIL import Image

    Image.new("RGB", (8, 8), colour).save(file := io.BytesIO(), "PNG")
    return Media("image/png", base64.b64encode(file.getvalue()).decode())


def prose(tokens, topic="words"):
    return " ".join(f"{topic}{number}" for number in range(tokens))[: 3 * tokens]


async def fill(driver, script, turns, tokens):
    """A history of plain talk, which only a summary or a cut can shrink."""
    for turn in range(turns):
        script.add(prose(tokens, f"turn{turn}x"))
        assert (await driver.say(f"question {turn}")).reason == "done"
