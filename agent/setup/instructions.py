"""AGENTS.md and CLAUDE.md: the user's, the project's, those of the folders that work reaches, and imports."""

import asyncio
import os
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, takewhile
from pathlib import Path

from msgspec import Struct

from agent.paths import config_dir
from agent.setup.files import Unreadable, claude_dir, markdown_in, read_for_model, repository_of
from agent.setup.frontmatter import split_frontmatter
from tools.files import real
from tools.patterns import compile_path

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
_LISTED = re.compile(r"""(?:\{[^{}]*\}|[^\s,"'])+""")


class Instruction(Struct, frozen=True):
    path: Path
    text: str


_File = tuple[Path, Path | None]  # With the folder that it and its imports must stay within, if any.
_Scoped = dict[_File, list[re.Pattern[str]]]  # Rules that wait for a matching path.


class Instructions:
    def __init__(self, root: Path) -> None:
        self.problems: dict[Path, str] = {}  # Why a file was left out or cut, for the user.
        self._root = root.resolve()
        self._visited = {self._root}  # Folders, and rules for certain paths.
        self._scoped: _Scoped = {}
        self._sent: set[str] = set()

    async def at_start(self, known: Collection[Path] = ()) -> list[Instruction]:
        """From the most general to the most particular, read afresh. `known` are those that work has reached."""
        found, self._scoped = await asyncio.to_thread(self._read_at_start, known)
        # Folders are looked in again: a file may have been added to one, or a rewind have taken one back.
        self._visited, self._sent = {self._root}, {instruction.text for instruction in found}
        return found

    async def reached(self, path: Path) -> list[Instruction]:
        """Those that apply to a file, and have not been returned before."""
        if self._root not in path.parents:
            return []
        folders = list(takewhile(lambda folder: folder not in self._visited, path.parents))
        relative = str(path.relative_to(self._root))
        rules = [
            rule
            for rule, patterns in self._scoped.items()
            if rule[0] not in self._visited and any(pattern.fullmatch(relative) for pattern in patterns)
        ]
        if not folders and not rules:
            return []
        found = await asyncio.to_thread(self._gather, chain(self._files_in(reversed(folders)), rules))
        # Only now, so that an interruption loses nothing.
        self._visited.update(folders, (rule for rule, _ in rules))
        fresh = [instruction for instruction in found if instruction.text not in self._sent]
        self._sent.update(instruction.text for instruction in fresh)
        return fresh

    def _read_at_start(self, known: Collection[Path]) -> tuple[list[Instruction], _Scoped]:
        users = self._rules_in(claude_dir() / "rules", None)
        projects = self._rules_in(self._root / ".claude/rules", repository_of(self._root))
        files = [
            (claude_dir() / "CLAUDE.md", None),
            (config_dir() / "AGENTS.md", None),
            *users,
            *self._files_in(reversed(self._folders_upwards())),
            *projects,
        ]
        scoped = {rule: patterns for rule, patterns in (users | projects).items() if patterns}
        found = self._gather(file for file in files if file not in scoped)
        folders = {folder for path in known for folder in path.parents if self._root in folder.parents}
        for file in [*self._files_in(sorted(folders)), *scoped]:
            if file[0] in known:
                found += [reached for reached in self._gather([file]) if reached not in found]
        return found, scoped

    def _folders_upwards(self) -> list[Path]:
        """What lies above the user's home folder is not the user's."""
        home = Path.home().resolve()
        top = home if self._root.is_relative_to(home) else Path(self._root.anchor)
        return [folder for folder in (self._root, *self._root.parents) if folder.is_relative_to(top)]

    def _rules_in(self, folder: Path, within: Path | None) -> _Scoped:
        rules = (
            (path, self._read(path, within, MAX_FILE_CHARACTERS)) for path in markdown_in(folder, within)
        )
        return {(path, within): _paths_of(rule.text) for path, rule in rules if rule}

    def _files_in(self, folders: Iterable[Path]) -> Iterator[_File]:
        repository = repository_of(self._root)
        for folder in folders:
            within = repository if folder.is_relative_to(repository) else folder
            yield from ((folder / name, within) for name in NAMES)

    def _gather(self, files: Iterable[_File]) -> list[Instruction]:
        found: list[Instruction] = []
        seen: set[str] = set()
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
        if len(text) > room:
            self.problems[path] = f"{path} is too long: {room:,} of its {len(text):,} characters are sent."
            text = f"{text[:room]}\n[Cut for length. Read {path} for the rest.]"
        return Instruction(path, text)


def _paths_of(rule: str) -> list[re.Pattern[str]]:
    """A bare name matches in any folder. With a broken pattern, a rule applies everywhere."""
    listed = split_frontmatter(rule)[0].get("paths", "")
    words = _LISTED.findall(listed.strip("[]") if listed.startswith("[") else listed)
    patterns = [word.removeprefix("./").strip("/") for word in words if word != "-"]
    try:
        return [
            compile_path(pattern if "/" in pattern else f"**/{pattern}", "(?:/.*)?") for pattern in patterns
        ]
    except ValueError:
        return []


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
    if not real(path).is_relative_to(repository_of(root)):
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
