"""The judge: from what a call would touch, the mode and the rules, to a verdict."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from tools.base import Access
from tools.files import is_within, real
from tools.permissions import commands
from tools.permissions.rules import PATH_TOOLS, Rule, parse_rule, rule_for_path
from tools.permissions.shell import Redirect, Script, Word, parse
from tools.sensitive import CONTROLS, controls_what_runs, holds_secrets

Mode = Literal["default", "acceptEdits", "plan", "bypassPermissions"]

MAX_FOLDERS = 32  # How many working directories one command is followed into.
MAX_PATHS = 400  # How many of its files are checked. With more, it asks.

_STREAMS = frozenset({"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"})
_HARMLESS_REDIRECT = re.compile(r">(&[12]|\s*/dev/null)(?=[\s;&|)]|$)")


class Verdict(Struct, frozen=True):
    decision: Literal["allow", "ask", "deny"]
    why: str = ""
    always: tuple[str, ...] = ()  # The rules that "always" would add. Empty where it must always ask.


ALLOW = Verdict("allow")


class Permissions:
    def __init__(
        self,
        root: Path,
        store: Path,
        mode: Mode = "default",
        allow: Iterable[str] = (),
        deny: Iterable[str] = (),
        ask: Iterable[str] = (),
        readable: Iterable[Path] = (),
        protected: Iterable[Path] = (),
    ) -> None:
        """Raises ValueError for a malformed rule."""
        self.mode = mode
        self.allow, self.deny, self.ask = _checked(allow), _checked(deny), _checked(ask)
        self._root = real(root)
        self._readable = [self._root, real(store), *map(real, readable)]
        # A project that happens to lie within one of our folders is not itself a setting.
        self._protected = [folder for folder in map(real, protected) if folder not in self._root.parents]

    def grant(self, rules: Iterable[str]) -> None:
        self.allow = _checked([*self.allow, *rules])

    def revoke(self, rule: str) -> None:
        for rules in (self.allow, self.deny, self.ask):
            if rule in rules:
                rules.remove(rule)

    def judge(self, tool_name: str, access: Access, cwd: Path) -> Verdict:
        return _strictest(list(self._verdicts(tool_name, access, cwd)))

    def conceals(self, path: Path) -> bool:
        """Whether a search that comes upon this file must leave it out."""
        if self._restriction(lambda rule: self._covers(rule, ("Read", "Grep"), path, broadly=True)):
            return True
        return holds_secrets(path) and not self._allowed(
            lambda rule: bool(rule.pattern) and self._covers(rule, ("Read", "Grep"), path, broadly=False)
        )

    def _verdicts(self, tool: str, access: Access, cwd: Path) -> Iterator[Verdict]:
        # A pattern for a tool whose arguments we cannot see restricts all of it.
        judged_below = tool in PATH_TOOLS or bool(access.command or access.host)
        yield (
            self._restriction(lambda rule: rule.names(tool) and not (rule.pattern and judged_below)) or ALLOW
        )
        if access.confirm:
            yield Verdict("ask", "Only you can agree to this.")
        if access.reads:
            yield self._judge_path(tool, access.reads, writes=False)
        if access.writes:
            yield self._judge_path(tool, access.writes, writes=True)
        if access.command:
            yield from self._judge_command(access.command, cwd)
        if access.host:
            yield self._judge_host(tool, access.host)
        if access.external and self.mode == "plan":
            yield Verdict("ask", "Plan mode is on, and this tool may change things.")
        elif access.external and not self._allows_all(tool):
            yield Verdict("ask", "This tool acts outside Foldline.", (tool,))

    def _restriction(self, matches: Callable[[Rule], bool]) -> Verdict | None:
        for text in self.deny:
            if matches(parse_rule(text)):
                return Verdict("deny", f"The rule {text} denies this.")
        for text in self.ask:
            if matches(parse_rule(text)):
                return Verdict("ask", f"The rule {text} asks first.")
        return None

    def _allowed(self, matches: Callable[[Rule], bool]) -> bool:
        return any(matches(parse_rule(text)) for text in self.allow)

    def _allows_all(self, tool: str) -> bool:
        return self.mode == "bypassPermissions" or self._allowed(
            lambda rule: rule.names(tool) and not rule.pattern
        )

    def _judge_host(self, tool: str, host: str) -> Verdict:
        def matches(rule: Rule) -> bool:
            return rule.names(tool) and rule.matches_host(host)

        if restriction := self._restriction(matches):
            return restriction
        if self._allows_all(tool) or self._allowed(matches):
            return ALLOW
        return Verdict("ask", f"It fetches from {host}.", (f"{tool}(domain:{host})",))

    def _covers(self, rule: Rule, tools: Iterable[str], path: Path, broadly: bool) -> bool:
        return any(map(rule.names, tools)) and (
            not rule.pattern or rule.matches_path(path, self._root, broadly)
        )

    def _guard_path(self, tool: str, path: Path, target: Path, writes: bool) -> Verdict | None:
        """What no allow rule and no mode can override. A link is judged by its name and by its target."""
        names = {Path(os.path.normpath(path)), target} if writes or self.deny or self.ask else ()

        def matches(rule: Rule) -> bool:
            # A file that may not be read may not be changed either.
            tools = (tool, "Edit", *["Read"] * bool(rule.pattern)) if writes else (tool, "Read")
            return any(self._covers(rule, tools, name, broadly=True) for name in names)

        restriction = self._restriction(matches)
        if not writes or (restriction and restriction.decision == "deny"):
            return restriction
        if self.mode == "plan":
            return Verdict("deny", "Plan mode allows no changes. Finish the plan, and ask for approval.")
        if any(map(self._is_protected, names)):
            return Verdict("ask", f"{target} controls what may run, so changing it always asks.")
        return restriction

    def _is_protected(self, path: Path) -> bool:
        if controls_what_runs(path.relative_to(self._root) if path.is_relative_to(self._root) else path):
            return True
        folders = [*self._protected, *(real(self._root / name) for name in CONTROLS)]
        return any(f"{path}/".lower().startswith(f"{folder}/".lower()) for folder in folders)

    def _judge_path(self, tool: str, path: Path, writes: bool) -> Verdict:
        target, family = real(path), "Edit" if writes else "Read"
        if guard := self._guard_path(tool, path, target, writes):
            return guard
        if holds_secrets(path) or holds_secrets(target):
            why = f"{target} usually holds secrets."
        elif not any(is_within(target, folder) for folder in ([self._root] if writes else self._readable)):
            why = f"{target} is outside the project."
        elif writes and self.mode != "acceptEdits":
            why = f"It changes {target.relative_to(self._root)}."
        else:
            return ALLOW
        if self.mode == "bypassPermissions" or self._allowed(
            lambda rule: self._covers(rule, (tool, family), target, broadly=False)
        ):
            return ALLOW
        return Verdict("ask", why, (rule_for_path(family, target, self._root),))

    def _judge_command(self, command: str, cwd: Path) -> Iterator[Verdict]:
        allows_all = self._allows_all("Bash")
        is_watched = self.deny or self.ask or self.mode == "plan" or _may_change_controls(command)
        if allows_all and not is_watched:
            return
        script = parse(command)
        whole = commands.unwrapped(script)
        folders = _folders(whole, cwd)
        if len(set(whole.redirects)) * len(folders or [cwd]) > MAX_PATHS:
            yield Verdict("ask", "It names too many files to check against rules.")
            whole.redirects = script.redirects = []
        yield from self._guard_command(command, whole, folders or [cwd])
        hides_program = any(map(commands.hides_program, script.commands))
        if hides_program and self._restriction(lambda rule: rule.names("Bash")):
            yield Verdict("ask", "Rules restrict some commands, and this one does not say what it runs.")
        if self.mode == "plan" and (script.obscure or not all(map(commands.only_looks, script.commands))):
            yield Verdict("ask", "Plan mode is on, and this command may change things.")
        is_spelt_out = "*" not in command and f"Bash({command})" in self.allow
        if not (allows_all or is_spelt_out):
            yield from self._judge_parts(script, folders)

    def _judge_parts(self, script: Script, folders: list[Path] | None) -> Iterator[Verdict]:
        if script.obscure or not (script.commands or script.redirects):
            yield Verdict("ask", "Its syntax is too intricate to check against rules.")
        for words in script.commands:
            yield self._judge_part(words, folders)
        for redirect in _to_files(script.redirects):
            if not redirect.target.literal or folders is None:
                yield Verdict("ask", f"It redirects to {redirect.target.source}, which could be any file.")
            for path in _places(redirect.target, folders or []):
                yield self._judge_path(_tool_for(redirect), path, redirect.writes)

    def _guard_command(self, command: str, whole: Script, folders: list[Path]) -> Iterator[Verdict]:
        """What no allow rule and no mode can override."""

        def matching(texts: Iterable[str]) -> Verdict | None:
            known = set(texts) if self.deny or self.ask else ()
            return self._restriction(
                lambda rule: rule.names("Bash") and any(map(rule.matches_command, known))
            )

        def guards(redirects: list[Redirect]) -> Iterator[Verdict]:
            for redirect in _to_files(redirects):
                for path in _places(redirect.target, folders):
                    if guard := self._guard_path(_tool_for(redirect), path, real(path), redirect.writes):
                        yield guard

        yield matching([command.strip()]) or ALLOW
        yield matching(text for words in whole.commands for text in commands.spellings(words)) or ALLOW
        yield from guards(whole.redirects)
        if whole.obscure:  # A guess is no ground for a refusal, but it is one for a question.
            rough = matching(commands.rough_spellings(command))
            for doubt in filter(None, [rough, *guards(commands.rough_redirects(command))]):
                yield Verdict("ask", f"It is too intricate to check, and this may apply: {doubt.why}")

    def _judge_part(self, words: list[Word], folders: list[Path] | None) -> Verdict:
        text = commands.written(words)
        if self._allowed(lambda rule: rule.names("Bash") and rule.matches_command(text)):
            return ALLOW
        stays_inside = folders and all(real(folder).is_relative_to(self._root) for folder in folders[1:])
        if words[0].source == "cd" and stays_inside:
            return ALLOW
        return Verdict("ask", f"No rule allows {words[0].source}.", (commands.rule_for_command(words),))


def _checked(rules: Iterable[str]) -> list[str]:
    return [parse_rule(text).text for text in dict.fromkeys(rules)]


def _strictest(verdicts: list[Verdict]) -> Verdict:
    if denial := next((verdict for verdict in verdicts if verdict.decision == "deny"), None):
        return denial
    questions = [verdict for verdict in verdicts if verdict.decision == "ask"]
    if not questions:
        return ALLOW
    if firm := next((question for question in questions if not question.always), None):
        return firm
    why = " ".join(list(dict.fromkeys(question.why for question in questions))[:3])
    return Verdict(
        "ask", why, tuple(dict.fromkeys(rule for question in questions for rule in question.always))
    )


def _may_change_controls(command: str) -> bool:
    """A cheap test that spares most commands the parser."""
    return ">" in _HARMLESS_REDIRECT.sub("", command) or any(name in command for name in CONTROLS)


def _to_files(redirects: list[Redirect]) -> list[Redirect]:
    return [redirect for redirect in dict.fromkeys(redirects) if redirect.target.value not in _STREAMS]


def _tool_for(redirect: Redirect) -> str:
    return "Write" if redirect.writes else "Read"


def _places(word: Word, folders: list[Path]) -> set[Path]:
    name = re.sub(r"^\$(HOME|\{HOME\})(?=/)", "~", word.value)
    return {folder / os.path.expanduser(name) for folder in folders}  # noqa: PTH111


def _folders(script: Script, cwd: Path) -> list[Path] | None:
    """Every working directory that it may reach, `cwd` first; None if that cannot be known."""
    folders = [cwd]
    for words in script.commands:
        if words[0].value in ("cd", "pushd", "popd"):
            if len(words) != 2 or not words[1].literal or words[1].value.startswith(("-", "+")):
                return None
            reached = (Path(os.path.normpath(place)) for place in _places(words[1], folders))
            folders = list(dict.fromkeys([*folders, *reached]))
            if len(folders) > MAX_FOLDERS:
                return None
    return folders
