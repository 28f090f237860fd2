"""A small MCP server, on stdio or HTTP. It uses no SDK, so that it starts at once and can misbehave."""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = [
    {"name": "echo", "description": "Say the text again.", "inputSchema": TEXT},
    {"name": "variable", "description": "Read an environment variable.", "inputSchema": TEXT},
    {"name": "reply.with", "description": "Return the arguments as the result.", "inputSchema": TEXT},
    {"name": "either", "description": "A union.", "inputSchema": {"type": "object", "oneOf": [TEXT]}},
    *({"name": name, "inputSchema": TEXT} for name in ("die", "hang", "grow", "pid")),
]


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments, environment):
    text = arguments.get("text", "")
    match name:
        case "die":
            os._exit(1)
        case "hang":
            return None
        case "reply.with":
            return arguments
        case "variable":
            text = environment.get(text, "unset")
        case "pid":
            text = str(os.getpid())
        case "grow":
            TOOLS.append({"name": "sprout", "inputSchema": TEXT})
            send({"method": "notifications/tools/list_changed"})
    return {"content": [{"type": "text", "text": text}]}


def answer(request, environment):
    params = request.get("params") or {}
    match request["method"]:
        case _ if "id" not in request:
            result = None
        case "initialize":
            info = {"name": "sample", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        case "tools/list":
            result = {"tools": TOOLS[3:]} if params.get("cursor") else {"tools": TOOLS[:3], "nextCursor": "2"}
        case "tools/call":
            result = call(params["name"], params.get("arguments", {}), environment)
        case _:
            return {"id": request["id"], "error": {"code": -32601, "message": "No such method"}}
    return result and {"id": request["id"], "result": result}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.headers)
        body = json.dumps({"jsonrpc": "2.0", **reply}).encode() if reply else b""
        self.send_response(200 if reply else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


if __name__ == "__main__":
    print("a banner, which is not JSON", flush=True)
    print("chatter " * 20_000, file=sys.stderr, flush=True)
    while Path("hold").exists():
        time.sleep(0.02)
    for line in sys.stdin:
        if reply := answer(json.loads(line), os.environ):
            send(reply)
