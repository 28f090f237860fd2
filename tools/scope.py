"""Where a search looks: what Grep and Glob share."""

import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from tools import ripgrep
from tools.base import Output, ToolError
from tools.files import explained, real
from tools.patterns import alternatives, compile_path, is_literal
from tools.workspace import Workspace

MAX_COLLECTED_RESULTS = 5_000  # The search stops here.

_SKIPPED = "[Ignored files were skipped; include_ignored searches them.]"


@dataclass(frozen=True)
class Scope:
    path: Path
    glob: str  # Relative to `path`.
    include_ignored: bool

    @classmethod
    def of(cls, workspace: Workspace, path: str, glob: str, include_ignored: bool) -> "Scope":
        """A pattern's leading folders join the path, so that they are judged, and nothing else is walked."""
        *folders, name = glob.split("/")
        fixed = [] if glob.startswith("!") else list(takewhile(is_literal, folders))
        rest = "/".join([*folders[len(fixed) :], name or "**"]) if folders else name and f"**/{name}"
        start = "".join(f"{folder}/" for folder in fixed)
        base = workspace.locate(start) if start.startswith("~/") else workspace.locate(path) / start
        return cls(base, glob if glob.startswith("!") else rest, include_ignored)

    def is_folder(self) -> bool:
        with explained("search", self.path):
            mode = real(self.path).stat().st_mode
        if not stat.S_ISDIR(mode) and not stat.S_ISREG(mode):
            raise ToolError(f"{self.path} is neither a file nor a folder.")
        return stat.S_ISDIR(mode)

    async def search(
        self, options: list[str], workspace: Workspace, select: Callable[[list[str]], Iterable[str]]
    ) -> list[str]:
        """`select` still has to apply `matcher`, as a `!` in a .gitignore can let other files in."""
        arguments, rules = [*options, *["--no-ignore"] * self.include_ignored], ""
        if not any(map(_has_ignore_rules, real(self.path).parents)):
            arguments.append(
                "--no-ignore-parent"
            )  # It changes no result here, and saves a fifth of the time.
        # As --glob, a pattern would outrank .gitignore. As a file type or an ignore file, it does not.
        name = self.glob.removeprefix("**/")
        if self.glob.startswith("!"):
            arguments.append(f"--glob={self.glob}")
        elif name != self.glob and not {"/", ":"} & set(name) and "--type" not in options:
            arguments += ["--type=wanted", *(f"--type-add=wanted:{one}" for one in alternatives(name))]
        elif self.glob:
            arguments.append("--ignore-file=/dev/stdin")
            rules = "*\n!*/\n" + "".join(f"!/{pattern}\n" for pattern in alternatives(self.glob))
        return await ripgrep.search(
            arguments, self.path, workspace.env, MAX_COLLECTED_RESULTS, select, stdin=rules.encode()
        )

    def matcher(self) -> Callable[[str], object]:
        if not self.glob or self.glob.startswith("!"):
            return bool
        try:
            return compile_path(self.glob).fullmatch
        except ValueError as error:
            raise ToolError(f"The glob is not valid: {error}.") from None

    def nothing(self, text: str, in_folder: bool = True) -> Output:
        note = f"\n{_SKIPPED}" if in_folder and not self.include_ignored else ""
        return Output(text + note, "nothing found", empty=True)

    def notes(self, shown: int, found: int, advice: str, in_folder: bool = True) -> list[str]:
        notes = []
        if shown < found:
            total = f"over {MAX_COLLECTED_RESULTS:,}" if found > MAX_COLLECTED_RESULTS else f"{found:,}"
            notes.append(f"[{shown:,} of {total} shown. {advice}]")
        folders = (self.path, *self.path.parents) if in_folder and not self.include_ignored else ()
        if any(map(_has_ignore_rules, folders)):
            notes.append(_SKIPPED)
        return notes


def _has_ignore_rules(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (".git", ".jj", ".ignore", ".rgignore"))


def lead(folder: Path, workspace: Workspace) -> str:
    """What to put before the names in `folder`, so that the model can use them as they are."""
    return f"{workspace.label(folder).rstrip('/')}/".removeprefix("./")


def fitting(lines: list[str], room: int) -> list[str]:
    """As many of the first as fit, and at least one."""
    for index, line in enumerate(lines):
        room -= len(line) + 1
        if room < 0:
            return lines[: max(index, 1)]
    return lines
