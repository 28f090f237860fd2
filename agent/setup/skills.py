"""Skills and custom commands: named prompts that the model sees only a line of until one is loaded."""

import asyncio
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from agent.paths import config_dir
from agent.setup.files import Unreadable, claude_dir, markdown_in, read_for_model, repository_of
from agent.setup.frontmatter import split_frontmatter
from tools.base import Context, Output, Tool, ToolError
from tools.workspace import Workspace

MAX_SKILLS = 500
MAX_DESCRIPTION_CHARACTERS = 1_024
MAX_LISTING_CHARACTERS = 12_000

_PLACEHOLDER = re.compile(r"\$ARGUMENTS\[(\d{1,2})\]|\$ARGUMENTS\b|\$(\d)(?!\d|[.,]\d)|\$\{(CLAUDE_\w+)\}")
_WORD = re.compile(r""""([^"]*)"|'([^']*)'|(\S+)""")
_INLINE_COMMAND = re.compile(r"(?<!\S)!`[^`\n]+`|^```!", re.MULTILINE)
_RUN_THEM = "Commands marked with ! above have not been run. Run them with Bash first, for their output."


class Skill(Struct, frozen=True):
    name: str
    description: str
    path: Path
    argument_hint: str = ""
    for_model: bool = True  # Otherwise only the user may start it.
    within: Path | None = None  # For a project's skill, the folder that its links must stay in.

    @property
    def folder(self) -> Path | None:
        """Where its scripts and references are. A command has none."""
        return self.path.parent if self.path.name == "SKILL.md" else None


class Skills:
    def __init__(self, root: Path) -> None:
        self.all: list[Skill] = []
        self.problems: dict[Path, str] = {}  # Why a file was left out, for the user.
        self._root = root.resolve()

    async def discover(self) -> None:
        self.all, self.problems = await asyncio.to_thread(self._scan)

    def find(self, name: str) -> Skill | None:
        return next((skill for skill in self.all if skill.name == name), None)

    def listing(self) -> str:
        """Where they do not all fit, descriptions get shorter before any name is left out."""
        offered = [skill for skill in self.all if skill.for_model]
        width = MAX_DESCRIPTION_CHARACTERS
        while True:
            lines = "\n".join(
                f"- {skill.name}: {skill.description[:width]}".rstrip(": ") for skill in offered
            )
            if len(lines) <= MAX_LISTING_CHARACTERS:
                return lines
            if not width:
                return lines[:MAX_LISTING_CHARACTERS].rpartition("\n")[0]
            width = width * 3 // 4

    async def expand(self, name: str, arguments: str) -> str | None:
        """The prompt as it is on disk now, filled in. None if there is no such skill any more."""
        skill = self.find(name)
        try:
            text = await asyncio.to_thread(read_for_model, skill.path, skill.within) if skill else None
        except Unreadable:
            return None
        if skill is None or text is None:
            return None
        body = split_frontmatter(text)[1]
        variables = {"CLAUDE_SKILL_DIR": skill.path.parent, "CLAUDE_PROJECT_DIR": self._root}
        parts = [
            f"This skill's files are in {skill.folder}" if skill.folder else "",
            _fill(body, arguments.strip(), variables) or skill.description,
            _RUN_THEM if _INLINE_COMMAND.search(body) else "",
        ]
        return "\n\n".join(filter(None, parts))

    def _scan(self) -> tuple[list[Skill], dict[Path, str]]:
        skills: dict[str, Skill] = {}
        problems = {}
        for name, path, within in islice(self._candidates(), MAX_SKILLS):
            try:
                if name not in skills and (text := read_for_model(path, within)) and text.strip():
                    skills[name] = _describe(name, path, within, text)
            except Unreadable as error:
                problems[path] = str(error)
        return sorted(skills.values(), key=lambda skill: skill.name), problems

    def _candidates(self) -> Iterator[tuple[str, Path, Path | None]]:
        """The first of a name wins. As in Claude Code, a repository cannot replace one of the user's."""
        projects = [self._root / ".agents", self._root / ".claude"]
        for bases, within in ((_users_bases(), None), (projects, repository_of(self._root))):
            for base in bases:
                for path in sorted(base.glob("skills/*/SKILL.md")):
                    yield _name(path.parent.name), path, within
            for commands in (base / "commands" for base in bases):
                for path in markdown_in(commands, within):
                    yield _name(*path.relative_to(commands).with_suffix("").parts), path, within


def users_skill_folders() -> list[Path]:
    """They are free to read. A skill is often a link into a checkout elsewhere, so those are listed too."""
    folders = [base / "skills" for base in _users_bases()]
    links = (path for folder in folders for path in folder.glob("*") if path.is_symlink())
    return [*folders, *(link for link in links if (link / "SKILL.md").is_file())]


def _users_bases() -> list[Path]:
    return [config_dir(), Path.home() / ".agents", claude_dir()]


def _name(*parts: str) -> str:
    return re.sub(r"[^\w:.-]+", "-", ":".join(parts))


def _describe(name: str, path: Path, within: Path | None, text: str) -> Skill:
    fields, body = split_frontmatter(text)
    description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
    return Skill(
        name=name,
        description=f"{description} {fields.get('when_to_use', '')}".strip()[:MAX_DESCRIPTION_CHARACTERS],
        path=path,
        argument_hint=fields.get("argument-hint", ""),
        for_model=not fields.get("disable-model-invocation", "").lower().startswith(("true", "yes")),
        within=within,
    )


def _fill(body: str, arguments: str, variables: dict[str, Path]) -> str:
    """In one pass, so that a placeholder inside an argument stays text."""
    words = ["".join(groups) for groups in _WORD.findall(arguments)]
    # Claude Code once counted from $1 and now counts from $0. Files of both ages are in use.
    first = 0 if any(match[2] == "0" for match in _PLACEHOLDER.finditer(body)) else 1
    used = False

    def value(match: re.Match[str]) -> str:
        nonlocal used
        index, digit, variable = match.groups()
        if variable:
            return str(variables.get(variable, match[0]))
        if index or digit:
            position = int(index) if index else int(digit) - first
            used |= position < len(words)
            return words[position] if position < len(words) else match[0]
        used = True
        return arguments

    filled = _PLACEHOLDER.sub(value, body)
    return filled if used or not arguments else f"{filled}\n\nARGUMENTS: {arguments}"


class SkillArguments(Struct):
    skill: Annotated[str, Meta(description="Its name, as listed.")]
    args: str = ""


class SkillTool(Tool[SkillArguments]):
    name = "Skill"
    description = (
        "Load a listed skill's instructions. Do so before starting work that its description covers."
    )
    arguments = SkillArguments
    parallel = True

    def __init__(self, skills: Skills) -> None:
        self._skills = skills

    def subject(self, args: SkillArguments, workspace: Workspace) -> str:
        return args.skill.removeprefix("/")

    async def run(self, args: SkillArguments, context: Context) -> Output:
        name = self.subject(args, context.workspace)
        if self._skills.find(name) is None:
            await self._skills.discover()  # It may have been written during this turn.
        if (skill := self._skills.find(name)) and not skill.for_model:
            raise ToolError(f"Only the user can start this skill, by typing /{name}.")
        body = await self._skills.expand(name, args.args)
        if body is None:
            names = ", ".join(skill.name for skill in self._skills.all if skill.for_model) or "none"
            raise ToolError(f"There is no skill named {name!r}. Available: {names}.")
        return Output(body, brief="loaded")
