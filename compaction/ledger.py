"""The state of the work, computed from tool results, so that no summary has to remember it."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct, field

from compaction.blocks import text_of
from compaction.records import Result, Todo

_FAILURES = 5
_SHORT_OUTPUTS = 50
_SHORT = 200  # Characters.
_LOOKING = ("Bash", "Read", "Grep", "Glob")
_CHECKBOX = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


class KnownFile(Struct, array_like=True):
    stamp: str
    changed: bool
    record: int  # The newest result about it.


class Ledger(Struct):
    files: dict[str, KnownFile] = field(default_factory=dict)  # The most recently touched last.
    failures: dict[str, int] = field(default_factory=dict)  # Commands whose last run failed.
    short_outputs: dict[int, str] = field(default_factory=dict)  # They cost less to keep than to get again.
    todos: tuple[Todo, ...] = ()
    cwd: str = ""

    def add(self, result: Result) -> None:
        if touch := result.file:
            known = self.files.pop(touch.path, None)
            self.files[touch.path] = KnownFile(
                touch.stamp, touch.changed or bool(known and known.changed), result.id
            )
        for path in result.changed_unseen:
            self.files[path] = KnownFile("", True, result.id)
        if result.tool == "Bash" and not result.worthless:
            command = result.subject[:200]
            self.failures.pop(command, None)
            if result.is_error:
                self.failures = dict([*self.failures.items(), (command, result.id)][-_FAILURES:])
        if result.tool in _LOOKING and not result.worthless and len(text := text_of(result.blocks)) <= _SHORT:
            quoted = msgspec.json.encode(text.strip()).decode()  # So that it cannot pass for a line of ours.
            line = f"{result.tool} {' '.join(result.subject[:36].split())} ({result.id}): {quoted}"
            self.short_outputs = dict([*self.short_outputs.items(), (result.id, line)][-_SHORT_OUTPUTS:])
        if result.todos is not None:
            self.todos = result.todos
        self.cwd = result.cwd or self.cwd

    def describe(self, project: str, jobs: Sequence[str], folded_through: int, most: int) -> str:
        """`most` bounds each list."""
        outputs = [line for id, line in self.short_outputs.items() if id <= folded_through][-most:]

        def paths(changed: bool) -> list[str]:
            named = [(path, known) for path, known in self.files.items() if known.changed == changed]
            return [
                f"{path.removeprefix(f'{project}/')} ({known.record})"
                for path, known in named[-(most * 3 // 5 + 1) :]
            ]

        sections = {
            "Files changed": ", ".join(paths(changed=True)),
            "Files read, and not shown unless below": ", ".join(paths(changed=False)),
            "Commands whose last run failed": "".join(
                f"\n{text} ({id})" for text, id in self.failures.items()
            ),
            "The last short outputs, as they were then": "".join(f"\n{line}" for line in outputs),
            "Jobs still running": "".join(f"\n{job}" for job in jobs),
            "Working directory": self.cwd,
            "Todo list": "".join(f"\n{_CHECKBOX[todo.status]} {todo.content}" for todo in self.todos),
        }
        preface = (
            "Earlier steps were folded away. Messages from the user marked handled need no new answer, but any rule "
            "or preference in them still holds. Recall returns any record by its id (in brackets below) or by search."
        )
        return "\n".join([preface, *(f"{title}: {text}" for title, text in sections.items() if text)])
