"""What a tool is: it says what a call would touch, so that it can be judged, and then runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from tools.text import valid
from tools.workspace import Workspace

Arguments = TypeVar("Arguments")


class ToolError(Exception):
    """The call failed. The message goes to the model, and says what to do next."""

    def __init__(self, message: str) -> None:
        super().__init__(valid(message))  # It may quote a file name that is not text.


class Access(Struct, frozen=True, kw_only=True):
    """What a call would touch. One that names nothing is free, unless a rule says otherwise."""

    reads: Path | None = None
    writes: Path | None = None
    command: str = ""
    host: str = ""
    external: bool = False  # It acts where we cannot see, as an MCP tool does.
    confirm: bool = False  # Only the user can agree to it, in any mode.
    preview: str = ""  # The whole of what will happen, for the user to judge.
    form: Literal["command", "diff", "markdown", "text"] = "text"


class Attachment(Struct, frozen=True):
    media_type: str
    data: str  # Base64.
    pages: int = 1


class Touched(Struct, frozen=True):
    path: str  # Absolute, links resolved.
    stamp: str
    changed: bool = False
    before: str = ""  # For a change, the stamp of the content it replaced; empty if it created the file.


class Todo(Struct, frozen=True):
    content: str
    status: Literal["pending", "in_progress", "completed"]


class Output(Struct, frozen=True):
    text: str
    brief: str = ""  # For the tool line: "212 lines", "+14 −9", "exit 1 · 3.1 s".
    is_error: bool = False
    empty: bool = False  # A search that found nothing.
    media: tuple[Attachment, ...] = ()
    diff: str = ""  # Unified, for the user. The model is not sent it.
    spilled: str = ""  # The file that holds the whole output, where `text` is a preview.
    file: Touched | None = None
    changed_unseen: tuple[str, ...] = ()  # Files that were changed out of the model's sight.
    cwd: str = ""  # The working directory, if the call moved it.
    todos: tuple[Todo, ...] | None = None


@dataclass(frozen=True)
class Context:
    workspace: Workspace
    progress: Callable[[str], None] = lambda text: None


class Tool(ABC, Generic[Arguments]):
    name: str
    description: str
    arguments: type[Arguments]
    parallel = False  # It changes nothing, so it may run beside its like.

    def schema(self) -> dict[str, Any]:
        (root,), shared = msgspec.json.schema_components([self.arguments], ref_template="{name}")
        schema: dict[str, Any] = _inline(root, shared)
        return schema

    def parse(self, raw: Mapping[str, Any]) -> Arguments:
        # Models write null for an argument that they mean to leave out, and quote numbers.
        given = {name: _valid(value) for name, value in raw.items() if value is not None}
        try:
            return msgspec.convert(given, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(f"Invalid arguments for {self.name}: {error}. Correct them and retry.") from None

    def subject(self, args: Arguments, workspace: Workspace) -> str:
        """The path, command or pattern, for the tool line."""
        return ""

    async def access(self, args: Arguments, workspace: Workspace) -> Access:
        """Raises ToolError where the call is bound to fail, so that the user is not asked in vain."""
        return Access()

    @abstractmethod
    async def run(self, args: Arguments, context: Context) -> Output:
        """Raises ToolError. Cancelling it ends whatever it started."""


def _valid(node: Any) -> Any:
    """JSON can spell half of a character, which no file, command or request can hold."""
    if isinstance(node, list):
        return [_valid(entry) for entry in node]
    if isinstance(node, dict):
        return {key: _valid(value) for key, value in node.items()}
    return valid(node) if isinstance(node, str) else node


def _inline(node: Any, shared: dict[str, Any]) -> Any:
    """A schema without references, titles or empty defaults: every request pays for each of its tokens."""
    if isinstance(node, list):
        return [_inline(entry, shared) for entry in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        node = {key: value for key, value in shared[node["$ref"]].items() if key != "title"}
    kept = {key: value for key, value in node.items() if key != "default" or value}
    return {key: _inline(value, shared) for key, value in kept.items() if key != "minimum"}
