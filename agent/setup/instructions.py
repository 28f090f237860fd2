"""AGENTS.md and CLAUDE.md: the user's, the project's, those of the folders that work reaches, and imports."""

import asyncio
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from agent.paths import config_dir
from agent.setup.files import Unreadable, claude_dir, read_for_model, repository_of

NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
MAX_FILE_CHARACTERS = 40_000
MAX_TOTAL_CHARACTERS = 100_000  # For the start, and again for each file that work reaches.
MAX_IMPORT_DEPTH = 5

INIT_PROMPT = """\
Write an AGENTS.md for this repository: what a capable engineer must know on their first day here, and could \
not guess. If AGENTS.md or CLAUDE.md exists, improve that file instead, and keep what its authors decided.

First read the README, the build and CI files, any rules for other agents (.cursor/rules, \
.github/copilot-instructions.md) and a little of the code. Then cover:
- the exact commands to set up, build, lint, run all tests and run one test;
- the architecture, as far as it takes several files to see it;
- conventions and traps that are particular to this project.

The file is sent with every request, so keep it under 60 lines. Leave out general advice and lists of files, \
and state nothing that you did not find in the repository."""

_CODE = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |\S)+)")


class Instruction(Struct, frozen=True):
    path: Path
    text: str


class Instructions:
    def __init__(self, root: Path) -> None:
        self.problems: dict[Path, str] = {}  # Why a file was left out or cut, for the user.
        self._root = root.resolve()
        self._visited = {self._root}
        self._bounds: dict[Path, Path | None] = {}  # The folder that each file had to stay within.
        self._sent: set[str] = set()

    async def at_start(self) -> list[Instruction]:
        """From the most general to the most particular, read afresh."""
        found = await asyncio.to_thread(self._gather, self._starting_points(), set())
        self._sent.update(instruction.text for instruction in found)
        return found

    async def reached(self, path: Path) -> list[Instruction]:
        """Those between the project's root and a file, that have not been returned before."""
        folders = []
        for folder in path.parents:
            if folder in self._visited or not folder.is_relative_to(self._root):
                break
            folders.append(folder)
        if not folders:
            return []
        self._visited.update(folders)
        return await asyncio.to_thread(self._gather, self._files_in(reversed(folders)), self._sent)

    async def load(self, path: Path) -> Instruction | None:
        def reread() -> Instruction | None:
            return self._read(path, self._bounds.get(path, repository_of(self._root)), MAX_FILE_CHARACTERS)

        return await asyncio.to_thread(reread)

    def _starting_points(self) -> Iterator[tuple[Path, Path | None]]:
        for path in (claude_dir() / "CLAUDE.md", config_dir() / "AGENTS.md"):
            yield path, None
        yield from self._files_in([*reversed(self._root.parents), self._root])

    def _files_in(self, folders: Iterable[Path]) -> Iterator[tuple[Path, Path | None]]:
        repository = repository_of(self._root)
        for folder in folders:
            within = repository if folder.is_relative_to(repository) else folder
            yield from ((folder / name, within) for name in NAMES)

    def _gather(self, files: Iterable[tuple[Path, Path | None]], seen: set[str]) -> list[Instruction]:
        found: list[Instruction] = []
        tried: set[Path] = set()
        room = MAX_TOTAL_CHARACTERS

        def take(path: Path, within: Path | None, depth: int) -> None:
            nonlocal room
            if path in tried:
                return
            tried.add(path)
            instruction = self._read(path, within, min(room, MAX_FILE_CHARACTERS))
            if instruction is None or instruction.text in seen:
                return
            seen.add(instruction.text)
            found.append(instruction)
            room = max(0, room - len(instruction.text))
            if depth < MAX_IMPORT_DEPTH:
                for target in _imports(instruction):
                    take(target, within, depth + 1)

        for path, within in files:
            take(path, within, 0)
        return found

    def _read(self, path: Path, within: Path | None, room: int) -> Instruction | None:
        self.problems.pop(path, None)
        try:
            text = (read_for_model(path, within) or "").strip()
        except Unreadable as error:
            self.problems[path] = str(error)
            return None
        if not text:
            return None
        if not room:
            self.problems[path] = f"{path} was left out: the others take {MAX_TOTAL_CHARACTERS:,} characters."
            return None
        self._bounds[path] = within
        if len(text) > room:
            self.problems[path] = f"{path} is too long: {room:,} of its {len(text):,} characters are sent."
            text = f"{text[:room]}\n[Cut for length. Read {path} for the rest.]"
        return Instruction(path, text)


def _imports(instruction: Instruction) -> Iterator[Path]:
    folder = instruction.path.resolve().parent
    for mention in _IMPORT.findall(_CODE.sub(" ", instruction.text)):
        name = mention.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?)")
        yield Path(os.path.normpath(folder / os.path.expanduser(name)))  # noqa: PTH111 - "~nobody" must not raise.


async def remember(root: Path, line: str) -> Path:
    """Adds a line to the project's instructions, and says where. Raises OSError."""
    return await asyncio.to_thread(_append, root.resolve(), " ".join(line.split()))


def _append(root: Path, line: str) -> Path:
    path = next((root / name for name in NAMES if (root / name).is_file()), root / NAMES[0])
    if not path.resolve().is_relative_to(repository_of(root)):
        raise OSError(f"{path} is a link that leads outside the project.")
    try:
        read_for_model(path, None)
    except Unreadable as error:  # The line would never reach the model, and might damage the file.
        raise OSError(str(error)) from None
    with path.open("a+b") as file:
        file.seek(0)
        before = file.read()
        newline = "\r\n" if b"\r\n" in before else "\n"
        lead = newline if before and not before.endswith(b"\n") else ""
        file.write(f"{lead}- {line.removeprefix('- ')}{newline}".encode(errors="replace"))
    return path
