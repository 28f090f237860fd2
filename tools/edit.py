"""The Edit tool."""

from collections.abc import Iterator

from tools.base import ToolError
from tools.change import FileArguments, FileChanger, Revision
from tools.document import Document, with_lf
from tools.files import MAX_EDIT_BYTES
from tools.text import count

MAX_REPLACEMENTS = 100_000
LISTED_MATCHES = 5


class EditArguments(FileArguments):
    old_string: str
    new_string: str
    replace_all: bool = False


class Edit(FileChanger[EditArguments]):
    name = "Edit"
    description = (
        "Replace exact text in a file that you have Read. old_string must match once, unless replace_all; "
        "keep it short, and leave out Read's numbers and first tab. There is no need to Read again afterwards."
    )
    arguments = EditArguments

    def revise(self, args: EditArguments, current: Document | None) -> Revision:
        old, new = with_lf(args.old_string), with_lf(args.new_string)
        if current is None:
            if old:
                raise ToolError(
                    f"{args.file_path} does not exist. Find it with Glob, or create it with Write."
                )
            return Revision(args.new_string.encode(), "Created.")
        text = current.text
        if old == new:
            raise ToolError(
                "old_string and new_string are the same, line endings aside. Nothing was changed."
            )
        if text and not old:
            raise ToolError("old_string is empty. Give the text to replace, or use Write.")
        matches = text.count(old)
        if not matches:
            raise ToolError(f"old_string is not in the file. {_hint(text, old)}")
        if not args.replace_all and text.find(old, text.find(old) + 1) >= 0:  # Overlapping ones count too.
            starts = zip(_starts(text, old, step=1), range(LISTED_MATCHES), strict=False)
            lines = ", ".join(str(_line_at(text, start)) for start, _ in starts)
            raise ToolError(
                f"old_string matches more than once (lines {lines}{', …' * (matches > LISTED_MATCHES)}). "
                "Add the text around it, or set replace_all."
            )
        if matches > MAX_REPLACEMENTS or matches * (len(new) - len(old)) > MAX_EDIT_BYTES:
            raise ToolError(f"{matches:,} replacements are too large a change for Edit. Use Bash.")
        data = current.replaced(_starts(text, old, step=len(old) or 1), old, new)
        return Revision(data, f"Edited {count(matches, 'place')}." if args.replace_all else "Edited.")


def _starts(text: str, old: str, step: int) -> Iterator[int]:
    start = text.find(old)
    while start >= 0:
        yield start
        start = text.find(old, start + step)


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _hint(text: str, old: str) -> str:
    """Where to look, so that the next Read can be a small one."""
    longest = max((line.strip() for line in old.split("\n")), key=len)
    if longest and (start := text.find(longest)) >= 0:
        return f"Part of it is at line {_line_at(text, start)}: Read there, and copy the whitespace exactly."
    return "Read the file again, and copy the text exactly, without Read's numbers and first tab."
