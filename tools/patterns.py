"""Path patterns, for searches and permission rules alike: `*`, `?`, `[ab]`, `{a,b}` and `**`."""

import re

MAX_ALTERNATIVES = 256

_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_TOKEN = re.compile(r"\\.|\[[!^]?[^\]]+\]|\*+|.", re.DOTALL)
_SPECIAL = re.compile(r"[\\*?\[\]{}]")


def escape(path: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", path)


def is_literal(pattern: str) -> bool:
    return _SPECIAL.search(pattern) is None


def alternatives(pattern: str) -> list[str]:
    """The patterns that its braces stand for. Raises ValueError."""
    done, waiting = [], [pattern]
    while waiting:
        entry = waiting.pop()
        if braces := _BRACES.search(entry):
            waiting += (entry[: braces.start()] + one + entry[braces.end() :] for one in braces[1].split(","))
        else:
            done.append(entry)
        if len(done) + len(waiting) > MAX_ALTERNATIVES:
            raise ValueError(f"it has over {MAX_ALTERNATIVES} alternatives")
    return done


def compile_path(pattern: str, then: str = "", flags: int = 0) -> re.Pattern[str]:
    """For `fullmatch`. The regular expression `then` follows it. Raises ValueError."""
    try:
        return re.compile(f"(?:{'|'.join(map(_path, alternatives(pattern)))}){then}", flags | re.DOTALL)
    except re.error as error:
        raise ValueError(error.msg) from None


def _path(pattern: str) -> str:
    *folders, name = re.sub(r"(?<![^/])(\*\*/)+", "**/", pattern).split("/")
    lead = "".join("(?:.*/)?" if folder == "**" else f"{_name(folder)}/" for folder in folders)
    return lead + (".*" if name == "**" else _name(name))


def _name(pattern: str) -> str:
    runs = [""]
    for token in _TOKEN.findall(pattern):
        if token.startswith("*"):
            runs.append("")
        elif token.startswith("[") and len(token) > 1:
            negated = token[1] in "!^"
            members = re.escape(token[1 + negated : -1]).replace(r"\-", "-")
            runs[-1] += f"[{'^/' * negated}{members}]"
        else:
            runs[-1] += "[^/]" if token == "?" else re.escape(token[-1])
    if len(runs) == 1:
        return runs[0]
    # Atomic groups: a pattern of many stars must not backtrack for ever.
    return runs[0] + "".join(f"(?>[^/]*?{run})" for run in runs[1:-1]) + f"[^/]*{runs[-1]}"
