"""What programs are known to do: which run others, which touch the files named, and which only look."""

import re
from collections.abc import Iterator

from tools.permissions.shell import Redirect, Script, Word, names, parse

MAX_WRAPPER_WORDS = 16  # How far into a wrapper's arguments the wrapped command is looked for.
MAX_NESTED_SHELLS = 4
MAX_GUESSED_REDIRECTS = 20

_WRAPPERS = names(
    "builtin busybox caffeinate chroot command coproc doas env exec flock ionice nice nohup npx parallel "
    "setsid stdbuf strace sudo time timeout watch xargs"
)
_RUNNERS = names("bundle conda npm pipenv pnpm poetry uv yarn")  # With `run` or `exec`.
_SHELLS = names("alias bash dash env eval fish flock ksh sh su trap watch zsh")  # They take a script as text.
_READERS = names(". awk base64 cat cp cut diff grep head less more nl od rg sed sort source strings tail xxd")
_WRITERS = names("chmod ln mv rm rmdir tee touch truncate")
_LOOKERS = names("cat cd echo grep head ls pwd tail wc which")
_GIT_LOOKERS = names("blame diff log ls-files show status")
_CHECKERS = names("eslint jest mypy pytest tsc vitest")
_WITH_SUBCOMMANDS = _RUNNERS | names("cargo docker dotnet gh git go gradle kubectl make mvn pip ruff")
_OPEN_ENDED = names("api config dlx exec run tool x")

_ASSIGNMENT = re.compile(r"\w+\+?=")


def written(words: list[Word]) -> str:
    return " ".join(word.source for word in words)


def unwrapped(script: Script, depth: int = 0) -> Script:
    """With every command that its commands may go on to run, for the rules that restrict."""
    whole = Script([], list(script.redirects), script.obscure)
    scripts: set[str] = set()
    for words in script.commands:
        for inner in _suffixes(words):
            whole.commands.append(inner)
            program = _program(inner)
            whole.obscure |= not inner[0].literal or program in _SHELLS  # A shell may be fed by a pipe.
            operands = [word for word in inner[1:] if not word.source.startswith("-")]
            if program in _READERS or program in _WRITERS:
                whole.redirects += (Redirect(word, writes=program in _WRITERS) for word in operands)
            if program == "cp" and operands:
                whole.redirects.append(Redirect(operands[-1], writes=True))
            if program == "eval":
                scripts.add(" ".join(word.value for word in operands))
            elif program in _SHELLS:
                scripts.update(word.value for word in operands if " " in word.value or word is operands[0])
    for text in sorted(scripts) if depth < MAX_NESTED_SHELLS else ():
        nested = unwrapped(parse(text), depth + 1)
        whole.commands += nested.commands
        whole.redirects += nested.redirects
    return whole


def _program(words: list[Word]) -> str:
    return words[0].value.rpartition("/")[2].lower()


def _suffixes(words: list[Word]) -> Iterator[list[Word]]:
    """Every wrapper has options of its own, so any of its first words may be the program."""
    words = words[next((at for at, word in enumerate(words) if not _ASSIGNMENT.match(word.source)), 0) :]
    if not words:
        return
    yield words
    program = _program(words)
    if program in _WRAPPERS or (program in _RUNNERS and written(words[1:2]) in ("run", "exec")):
        yield from (words[at:] for at in range(1, min(len(words), MAX_WRAPPER_WORDS)))
    if program in _WRAPPERS or program == "find":
        starts = [at + 1 for at, word in enumerate(words[:-1]) if word.source.startswith(("-exec", "-ok"))]
        yield from (words[at:] for at in starts[:MAX_WRAPPER_WORDS])


def hides_program(words: list[Word]) -> bool:
    """Whether the program's name is worked out only when it runs."""
    inner = next(_suffixes(words), None)
    return inner is not None and not inner[0].literal and re.search(r"[$`*?\[{]", _program(inner)) is not None


def spellings(words: list[Word]) -> Iterator[str]:
    """As written; without quotes or the program's folder; and without options before a subcommand."""
    yield written(words)
    arguments = [word.value for word in words[1:]]
    skips = min(len(arguments), MAX_WRAPPER_WORDS) if arguments and arguments[0].startswith("-") else 1
    if _program(words) not in _WITH_SUBCOMMANDS:
        skips = 1
    for skip in range(skips):
        yield " ".join([_program(words), *arguments[skip:]])


def rough_spellings(command: str) -> Iterator[str]:
    """Whatever could be a command, in text that the parser could not be sure of."""
    command += "\n" + re.sub(r"\d?[<>]+&? *[\w./-]+", "", command)  # A redirect may stand between words.
    for piece in re.split(r"[;&|()`\n{}<>=,$]", re.sub(r"""\\\n|\$?['"]|\\""", "", command)):
        words = piece.split()
        for at, word in enumerate(words):
            yield " ".join([word.rpartition("/")[2], *words[at + 1 : at + MAX_WRAPPER_WORDS]])


def rough_redirects(command: str) -> list[Redirect]:
    """Whatever could be one. Text may be full of `>`, so those that name a hidden file come first."""
    targets = dict.fromkeys(re.findall(r">[|&]?\s*([^\s;&|<>()`]+)", command))
    likeliest = sorted(targets, key=lambda target: "/." not in f"/{Word(target).value}")
    return [Redirect(Word(target), writes=True) for target in likeliest[:MAX_GUESSED_REDIRECTS]]


def only_looks(words: list[Word]) -> bool:
    program, *arguments = (word.source for word in words)
    if program == "git" and arguments and arguments[0] in _GIT_LOOKERS:
        return all(word.literal and not word.value.startswith("--out") for word in words)
    return program in _LOOKERS


def rule_for_command(words: list[Word]) -> str:
    """Any arguments where they cannot change what kind of act it is; otherwise this very command."""
    stem = _stem([word.source for word in words])
    if stem and all(re.fullmatch(r"[a-z][\w:-]*", word) for word in stem):
        return f"Bash({' '.join(stem)} *)"
    exact = written(words).replace("*", r"\*")
    return f"Bash({exact})"


def _stem(words: list[str]) -> list[str]:
    match words:
        case [program, *_] if program in _LOOKERS | _CHECKERS:
            return words[:1]
        case ["npm" | "pnpm" | "yarn", "run", _, *_] | ["gh", _, _, *_]:
            return words[:3]
        case [program, "run", tool, *_] if program in _RUNNERS and tool in _CHECKERS:
            return words[:3]
        case [program, verb, *_] if program in _WITH_SUBCOMMANDS and verb not in _OPEN_ENDED:
            return words[:2]
    return []
