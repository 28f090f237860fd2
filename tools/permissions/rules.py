"""Rules, such as `Bash(git *)` and `Edit(src/**)`: their syntax, and what each matches.

A rule that restricts is matched broadly, and one that allows narrowly, so that doubt falls on the safe side.
"""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from tools.files import real
from tools.patterns import compile_path, escape

PATH_TOOLS = frozenset({"Read", "Edit", "Write", "Grep", "Glob"})

_RULE = re.compile(r"([A-Za-z*][\w.*-]*)(?:\((.+)\))?", re.DOTALL)


@dataclass(frozen=True)
class Rule:
    text: str
    tool: str
    pattern: str  # Empty where it covers every use of the tool.

    def names(self, tool: str) -> bool:
        is_server = self.tool.startswith("mcp__") and self.tool.count("__") == 1
        return fnmatchcase(tool, self.tool) or (is_server and tool.startswith(f"{self.tool}__"))

    def matches_command(self, command: str) -> bool:
        return _command_pattern(self.pattern).fullmatch(command) is not None

    def matches_host(self, host: str) -> bool:
        return fnmatchcase(host.lower().rstrip("."), self.pattern.removeprefix("domain:").lower().rstrip("."))

    def matches_path(self, path: Path, root: Path, broadly: bool) -> bool:
        return any(pattern.fullmatch(str(path)) for pattern in _path_patterns(self.pattern, root, broadly))


@cache
def parse_rule(text: str) -> Rule:
    """Raises ValueError."""
    found = _RULE.fullmatch(text.strip())
    if found is None or (found[2] and not found[2].strip()):
        raise ValueError(
            f"{text!r} is not a permission rule. Write Tool or Tool(pattern), such as Bash(git *)."
        )
    tool, pattern = found[1], (found[2] or "").strip()
    if pattern == "*" and tool not in PATH_TOOLS:
        pattern = ""
    if pattern and tool == "WebFetch" and not re.fullmatch(r"domain:[^\s/]+", pattern):
        raise ValueError(
            f"{text!r} is not a permission rule. Name a host, as in WebFetch(domain:example.com)."
        )
    if pattern and tool in PATH_TOOLS:
        try:
            compile_path(pattern)
        except ValueError as error:
            raise ValueError(f"{text!r} has a bad path pattern: {error}.") from None
    return Rule(text, tool, pattern)


def split_rules(text: str) -> list[str]:
    """At commas and spaces, except within a rule's parentheses."""
    rules, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if depth <= 0 and (character == "," or character.isspace()):
            rules.append("")
        else:
            rules[-1] += character
    return [rule for rule in rules if rule]


def rule_for_path(tool: str, path: Path, root: Path) -> str:
    if path.is_relative_to(root):
        return f"{tool}(./{escape(str(path.relative_to(root)))})"
    return f"{tool}(/{escape(str(path))})"


@cache
def _command_pattern(pattern: str) -> re.Pattern[str]:
    """`*` is any text, and `\\*` a star. A last ` *` or `:*` is any arguments, or none."""
    open_ended = pattern.endswith((" *", ":*"))
    stem = pattern[:-2] if open_ended else pattern
    first, *rest = (re.escape(run.replace(r"\*", "*")) for run in re.split(r"(?<!\\)\*", stem))
    middle = "".join(f"(?>.*?{run})" for run in rest[:-1])
    last = f".*{rest[-1]}" if rest else ""
    return re.compile(first + middle + last + ("(?: .*)?" if open_ended else ""), re.DOTALL)


@cache
def _path_patterns(pattern: str, root: Path, broadly: bool) -> list[re.Pattern[str]]:
    """As in .gitignore, with `//` for the file system's root and `~/` for the home folder."""
    if pattern.startswith("//"):
        bases, rest = {Path("/")}, pattern[2:]
    elif pattern.startswith("~/"):
        bases, rest = {Path.home(), real(Path.home())}, pattern[2:]
    elif "/" not in pattern.rstrip("/") and pattern not in (".", "..", "./", "../"):
        bases, rest = {Path("/") if broadly else root}, f"**/{pattern}"
    else:
        # Whoever denies /etc/passwd means that file, though one slash stands for the project.
        bases = {root, Path("/")} if broadly and pattern.startswith(("/", "**/")) else {root}
        rest = pattern.lstrip("/")
    wholes = {os.path.normpath(f"{escape(str(base)).rstrip('/')}/{rest}") for base in bases}
    if broadly:  # Where the rule names a link, it guards what the link leads to as well.
        wholes |= {os.path.realpath(whole) for whole in wholes}
    # A folder stands for all that is in it.
    flags = re.IGNORECASE if broadly else 0
    return [compile_path(whole.removesuffix("/**").rstrip("/"), "(?:/.*)?", flags) for whole in wholes]
