"""The fields between two `---` lines at the top of a Markdown file."""

import re

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.MULTILINE | re.DOTALL)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?![\w#]).*)*)", re.MULTILINE)


def split_frontmatter(text: str) -> tuple[dict[str, str], str]:
    """The fields, each as one line of text, and the body."""
    block = _BLOCK.match(text)
    if not block:
        return {}, text.strip()
    fields = {name: " ".join(_value(raw.strip()).split()) for name, raw in _FIELD.findall(block[1])}
    return fields, text[block.end() :].strip()


def _value(raw: str) -> str:
    # Real files are often not YAML (`argument-hint: [pr] [title]`, `description: Use when: ...`) and Claude
    # Code takes them as written. So only a value that is quoted or a block goes to the parser.
    if not raw.startswith(("'", '"', "|", ">")):
        return raw
    import yaml

    try:
        return str(yaml.load(raw, yaml.BaseLoader))
    except yaml.YAMLError:
        return raw
