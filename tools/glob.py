"""The Glob tool."""

from msgspec import Struct

from tools.base import Access, Context, Output, Tool, ToolError
from tools.files import reading
from tools.limits import inline_limit
from tools.scope import Scope, fitting, lead
from tools.text import count
from tools.workspace import Workspace

MAX_SHOWN_FILES = 200


class GlobArguments(Struct):
    pattern: str
    path: str = ""
    include_ignored: bool = False


class Glob(Tool[GlobArguments]):
    name = "Glob"
    description = "Find files by a pattern such as src/**/*.{ts,tsx}. One with no slash matches at any depth."
    arguments = GlobArguments
    parallel = True

    def subject(self, args: GlobArguments, workspace: Workspace) -> str:
        return f"{args.pattern} in {args.path}" if args.path else args.pattern

    async def access(self, args: GlobArguments, workspace: Workspace) -> Access:
        return reading(_scope(args, workspace).path)

    async def run(self, args: GlobArguments, context: Context) -> Output:
        workspace = context.workspace
        scope = _scope(args, workspace)
        if not scope.path.is_dir():
            if not workspace.locate(args.path).is_dir():
                raise ToolError(
                    f"{workspace.locate(args.path)} is not a folder. Correct path, or leave it out."
                )
            return scope.nothing("No files found.", in_folder=False)
        matches = scope.matcher()
        found = await scope.search(["--files"], workspace, lambda names: filter(matches, names))
        if not found:
            return scope.nothing("No files found.")
        prefix = lead(scope.path, workspace)
        shown = fitting([prefix + name for name in sorted(found)[:MAX_SHOWN_FILES]], inline_limit(workspace))
        notes = scope.notes(len(shown), len(found), "Narrow the pattern.")
        return Output("\n".join(shown + notes), count(len(shown), "file"))


def _scope(args: GlobArguments, workspace: Workspace) -> Scope:
    return Scope.of(workspace, args.path, args.pattern, args.include_ignored)
