"""What a server offers, in a form that can be cached and used without the SDK."""

import re
from collections.abc import Container
from typing import Any

import msgspec
from msgspec import Struct

from agent.setup.files import digest

MAX_NAME_CHARACTERS = 64  # The least that any provider allows.
MAX_DESCRIPTION_CHARACTERS = 2_048
MAX_TOOLS = 2_000  # Of one server.
BYTES_PER_TOKEN = 3  # Typical of schemas. A budget does not need the tokenizer, which is slow to load.


class Listed(Struct, frozen=True):
    name: str  # As the model, the permission rules and the hooks know it.
    remote_name: str
    description: str
    schema: dict[str, Any]
    sendable: bool  # The API accepts its schema. One that it does not would fail every request.

    @property
    def tokens(self) -> int:
        return len(msgspec.json.encode([self.name, self.description, self.schema])) // BYTES_PER_TOKEN


def prefix_of(server: str) -> str:
    return f"mcp__{_legal(server)}__"


def name_of(server: str, tool: str, taken: Container[str]) -> str:
    name = prefix_of(server) + _legal(tool)
    if len(name) <= MAX_NAME_CHARACTERS and name not in taken:
        return name
    return f"{name[: MAX_NAME_CHARACTERS - 7]}_{digest(server + tool)[:6]}"


def _legal(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
