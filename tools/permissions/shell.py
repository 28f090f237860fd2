"""What a shell command would run and redirect, read from its syntax tree.

tree-sitter's grammar is not bash's. Only syntax on which the two are known to agree counts as understood;
anything else makes the script `obscure`, and then no pattern can allow it.
"""

import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

# Judging runs on the event loop, so a script past any of these is obscure.
MAX_PARSED_CHARACTERS = 50_000
MAX_NODES = 2_000
MAX_DEPTH = 60


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_UNDERSTOOD = names(
    """program list pipeline subshell compound_statement negated_command redirected_statement comment
    if_statement elif_clause else_clause while_statement for_statement do_group
    command command_name declaration_command unset_command variable_assignment variable_assignments
    word number string string_content raw_string concatenation brace_expression
    simple_expansion expansion variable_name special_variable_name command_substitution process_substitution
    file_redirect file_descriptor herestring_redirect
    heredoc_redirect heredoc_start heredoc_body heredoc_content heredoc_end"""
)
_COMMANDS = frozenset({"command", "declaration_command", "unset_command"})
_REDIRECTS = frozenset({"file_redirect", "herestring_redirect", "heredoc_redirect"})
_KEYWORDS = names(
    "! { } [[ ]] case coproc do done elif else esac fi for function if in select then until while"
)

_ODD_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|\S\\\n|^\\\n", re.MULTILINE)
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_QUOTATION = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*+\"""", re.DOTALL)
_PLAIN_VARIABLE = re.compile(r"\$(\w+|[?$#@*!-]|\{\w+\})", re.ASCII)
# The names that change what a program does (PATH, LD_PRELOAD, http_proxy) are not among these.
_OWN_VARIABLE = re.compile(r"(?!.*proxy|npm_)[a-z][a-z0-9_]*")


@dataclass(frozen=True)
class Word:
    source: str

    @cached_property
    def value(self) -> str:
        """Without its quotes. Expansions stay as they were written."""
        return _QUOTATION.sub(_unquoted, self.source)

    @property
    def literal(self) -> bool:
        """Whether `value` is what bash will make of it, a leading `~/` aside."""
        bare = _QUOTATION.sub(_expanding, self.source.removeprefix("~/"))
        is_home = self.source.startswith("~")
        return not re.search(r"[$`*?\[{(~]", bare) and self.value.startswith("~") == is_home


def _expanding(quotation: re.Match[str]) -> str:
    """Of a quotation, only what bash still acts on."""
    text = quotation.group()
    return re.sub(r"\\.|[^$`]", "", text, flags=re.DOTALL) if text.startswith('"') else ""


def _unquoted(quotation: re.Match[str]) -> str:
    text = quotation.group()
    if text.startswith('"'):
        return re.sub(r'\\([$`"\\])', r"\1", text[1:-1])
    return text[1:-1] if text.startswith("'") else text[1:]


@dataclass(frozen=True)
class Redirect:
    target: Word
    writes: bool


@dataclass
class Script:
    commands: list[list[Word]] = field(default_factory=list)  # Each with its leading assignments.
    redirects: list[Redirect] = field(default_factory=list)
    obscure: bool = False


def parse(command: str) -> Script:
    if len(command) > MAX_PARSED_CHARACTERS:
        return Script(obscure=True)
    source = command.encode(errors="replace")
    root = _parser().parse(source).root_node
    stray = source[: root.start_byte] + source[root.end_byte :]
    script = Script(obscure=root.has_error or bool(stray.strip() or _ODD_CHARACTER.search(command)))
    waiting = [(root, "", 0)]
    for _ in range(MAX_NODES):
        node, parent, depth = waiting.pop()
        script.obscure = script.obscure or depth == MAX_DEPTH or not _is_understood(node, source)
        _note(node, parent, script)
        if depth < MAX_DEPTH:
            waiting += ((child, node.type, depth + 1) for child in reversed(node.named_children))
        if not waiting:
            break
    script.obscure |= bool(waiting)
    return script


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _words(command: "Node") -> list[Word]:
    """The grammar splits some words, such as `"a"\\b`, which are one to bash."""
    sources: list[str] = []
    end = None
    for child in command.children:
        if child.type not in _REDIRECTS:
            sources.append((sources.pop() if child.start_byte == end else "") + _text(child))
            end = child.end_byte
    return [Word(source) for source in sources] or [Word("")]


def _note(node: "Node", parent: str, script: Script) -> None:
    if node.type in _COMMANDS:
        script.commands.append(_words(node))
        name = node.child_by_field_name("name")
        if name and (_text(name) in _KEYWORDS or not Word(_text(name)).literal):
            script.obscure = True
    elif node.type == "variable_assignment" and parent not in _COMMANDS:
        if not _OWN_VARIABLE.fullmatch(_text(node.children[0])):
            script.commands.append([Word(_text(node))])
    elif node.type == "for_statement":
        variable = node.child_by_field_name("variable")
        script.obscure |= not (variable and _OWN_VARIABLE.fullmatch(_text(variable)))
    elif node.type == "file_redirect":
        operator = next((child.type for child in node.children if not child.is_named), "")
        targets = [Word(_text(target)) for target in node.children_by_field_name("destination")]
        # The grammar takes the arguments that follow a redirect for more targets.
        script.obscure |= len(targets) != (not operator.endswith("-"))
        if targets and not (operator.endswith("&") and re.fullmatch("[0-9]+-?|-", targets[0].source)):
            script.redirects.append(Redirect(targets[0], writes=">" in operator))


def _is_understood(node: "Node", source: bytes) -> bool:
    if node.type not in _UNDERSTOOD:
        return False
    match node.type:
        case "word":
            return not re.search(r"""[`'"\s;&|<>()]|\$.""", _ESCAPE.sub("e", _text(node)))
        case "string_content":
            return not re.search(r'[`"]|\$[({\[]', _ESCAPE.sub("e", _text(node)))
        case "comment":
            return node.start_byte == 0 or source[node.start_byte - 1] in b" \t\n"
        case "simple_expansion" | "expansion":  # The other forms can run what a variable holds.
            return _PLAIN_VARIABLE.fullmatch(_text(node).lstrip(" ")) is not None
        case "compound_statement":  # So can arithmetic.
            return re.match(rb"\{\s", source[node.start_byte : node.start_byte + 2]) is not None
        case "command_substitution" if node.children[0].type != "$(":
            # Within backticks bash reads quotes, escapes and comments by other rules.
            return re.fullmatch(r"`[\w ./=-]+`", _text(node)) is not None
        case "command_substitution":
            return not source.startswith(b"$((", node.start_byte) and _has_plain_gaps(node, source)
        case "for_statement" | "while_statement" if re.search(r"\b(cd|pushd)\b", _text(node)):
            return False  # It may end up any number of folders away.
        case "heredoc_redirect":
            return _is_plain_heredoc(node, source)
        case "heredoc_body" | "string":
            return True
    return _has_plain_gaps(node, source)


def _has_plain_gaps(node: "Node", source: bytes) -> bool:
    """The grammar skips some text that bash does not, and lets some commands run on over a newline."""
    if node.type in _COMMANDS:
        allowed = rb"(?:[ \t]|\\\n)+"
    elif node.type in ("concatenation", "variable_assignment"):
        allowed = b""
    elif node.type in _REDIRECTS or node.type == "redirected_statement":
        allowed = rb"(?:[ \t]|\\\n)*"
    else:
        allowed = rb"(?:[ \t\n]|\\\n)*"
    gaps = (source[left.end_byte : right.start_byte] for left, right in pairwise(node.children))
    return all(re.fullmatch(allowed, gap) for gap in gaps)


def _is_plain_heredoc(node: "Node", source: bytes) -> bool:
    """It ends where bash would end it, and its body can run nothing."""
    opening, _, rest = source[node.start_byte : node.end_byte].partition(b"\n")
    found = re.fullmatch(rb"""<<(-?) *(['"]?)(\w+)\2(?: *>>? *[\w./-]+)? *""", opening)
    if found is None or source[node.end_byte : node.end_byte + 1] not in (b"", b"\n"):
        return False
    dash, quote, end = found.groups()
    lines = [line.lstrip(b"\t") if dash else line for line in rest.split(b"\n")]
    inert = bool(quote) or not re.search(rb"[`\\]|\$[({\[]", rest)
    return inert and end in lines and lines.index(end) == len(lines) - 1
