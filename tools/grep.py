"""The Grep tool."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from tools import ripgrep
from tools.base import Access, Context, Output, Tool
from tools.files import reading, real
from tools.limits import inline_limit
from tools.scope import MAX_COLLECTED_RESULTS, Scope, fitting, lead
from tools.text import count
from tools.workspace import Workspace

DEFAULT_RESULTS = 100
MAX_LINE_BYTES = 400

Count = Annotated[int, Meta(ge=0)]
_MODES = {"content": "--line-number", "files_with_matches": "--files-with-matches", "count": "--count"}


class GrepArguments(Struct):
    pattern: str
    path: str = ""
    glob: str = ""
    type: str = ""
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    ignore_case: bool = field(default=False, name="-i")
    after: Count = field(default=0, name="-A")
    before: Count = field(default=0, name="-B")
    around: Count = field(default=0, name="-C")
    multiline: bool = False
    head_limit: Count = DEFAULT_RESULTS
    include_ignored: bool = False


class Grep(Tool[GrepArguments]):
    name = "Grep"
    description = (
        "Search a file or folder with a ripgrep regular expression. "
        "In a folder, files that hold secrets or that rules protect are left out."
    )
    arguments = GrepArguments
    parallel = True

    def subject(self, args: GrepArguments, workspace: Workspace) -> str:
        where = " ".join(filter(None, [args.path, args.glob]))
        return f"{args.pattern} in {where}" if where else args.pattern

    async def access(self, args: GrepArguments, workspace: Workspace) -> Access:
        return reading(_scope(args, workspace).path)

    async def run(self, args: GrepArguments, context: Context) -> Output:
        workspace = context.workspace
        scope = _scope(args, workspace)
        in_folder = scope.is_folder()
        found = await (_search_folder if in_folder else _search_file)(args, scope, workspace)
        if not found:
            return scope.nothing("No matches.", in_folder)
        found.sort(key=_file_of)  # Stable, so each file's lines stay in order.
        results = fitting(found[: args.head_limit or MAX_COLLECTED_RESULTS], inline_limit(workspace))
        prefix = lead(scope.path if in_folder else scope.path.parent, workspace)
        lines = []
        for name, group in groupby(results, _file_of):
            details = [result.partition("\0")[2] for result in group]
            lines.append(
                ("\n" if args.output_mode == "content" else ":").join([prefix + name, *filter(None, details)])
            )
        notes = scope.notes(len(results), len(found), "Narrow the search, or raise head_limit.", in_folder)
        unit = "line" if args.output_mode == "content" else "file"
        return Output("\n".join(lines + notes), count(len(results), unit))


def _scope(args: GrepArguments, workspace: Workspace) -> Scope:
    return Scope.of(workspace, args.path, args.glob, args.include_ignored)


def _file_of(result: str) -> str:
    return result.partition("\0")[0]


def _options(args: GrepArguments) -> list[str]:
    return [
        _MODES[args.output_mode],
        *["--null"] * (args.output_mode != "files_with_matches"),
        *["--ignore-case"] * args.ignore_case,
        *["--multiline", "--multiline-dotall"] * args.multiline,
        *["--type", args.type] * bool(args.type),
        f"--after-context={args.after or args.around}",
        f"--before-context={args.before or args.around}",
        f"--max-columns={MAX_LINE_BYTES}",
        "--max-columns-preview",
        "--no-context-separator",
        "--with-filename",
        "--crlf",
        f"--regexp={args.pattern}",
    ]


async def _search_file(args: GrepArguments, scope: Scope, workspace: Workspace) -> list[str]:
    folder, name = scope.path.parent, scope.path.name
    return await ripgrep.search(_options(args), folder, workspace.env, MAX_COLLECTED_RESULTS, target=name)


async def _search_folder(args: GrepArguments, scope: Scope, workspace: Workspace) -> list[str]:
    matches, folders = scope.matcher(), {scope.path, real(scope.path)}

    @cache
    def is_shown(name: str) -> bool:
        return bool(matches(name)) and not any(workspace.conceals(folder / name) for folder in folders)

    def select(results: list[str]) -> Iterator[str]:
        # ripgrep's remarks on binary files have no NUL after the name.
        named = (result for result in results if "\0" in result or args.output_mode == "files_with_matches")
        return (result for result in named if is_shown(_file_of(result)))

    return await scope.search(_options(args), workspace, select)
