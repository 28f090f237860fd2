"""The pending questions, one at a time, above the prompt.

The prompt keeps the focus, and every letter goes to it. The panel takes only keys that mean nothing to an
empty prompt, and takes Enter only once the question has been on screen with the keyboard at rest.
"""

import math
import time
from itertools import accumulate
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input, Static

from agent.events import Answer, Question
from tui.menu import one_line
from tui.prompt.box import PromptBox
from tui.questions.preview import Preview
from tui.text import printable

SETTLE_SECONDS = 0.4
TRUST = "Trust this folder?"  # In place of a tool's name.


class _Option(NamedTuple):
    label: str
    words: tuple[str, ...]  # Typing one of these as the whole prompt chooses it too.
    answer: Answer | None  # None asks for a reason first.


_YES = _Option("Yes", ("y", "yes"), Answer("once"))
_ALWAYS = _Option("Always", ("a", "always"), Answer("always"))
_NO = _Option("No", ("n", "no"), Answer("no"))
_EXPLAIN = _Option("No, and say why", (), None)


def _title(question: Question) -> list[str]:
    if question.tool == "ExitPlanMode":
        return ["Approve this plan?"]
    return [question.tool] if question.form == "command" else [question.tool, question.subject]


class _Choices(Static):
    ALLOW_SELECT = False


class QuestionPanel(Vertical):
    DEFAULT_CSS = """
    QuestionPanel {
        height: auto; border: round $warning;
        border-title-style: bold; border-subtitle-color: $text-muted;
        & > #why { padding: 0 1; color: $text-muted; }
        & > Horizontal { height: 1; margin: 1 1 0 1; }
        & _Choices { width: auto; }
        & #below { width: 1fr; text-align: right; color: $warning; text-style: bold; }
        & > #always { padding: 0 1; color: $text-muted; }
        & > Input, & > Input:focus { height: 1; padding: 0 1; border: none; }
    }
    """

    def __init__(self, box: PromptBox) -> None:
        super().__init__()
        self.display = False
        self._box = box
        self._pending: list[Question] = []
        self._index = 0
        self._engaged = False  # Tab lends the arrows and Enter to the panel, though there is a draft.
        self._shown_at = self._typed_at = 0.0
        self._drawn: object = None
        self._why, self._always = Static(id="why"), Static(id="always")
        self._preview = Preview()
        self._choices, self._below = _Choices(), Static(id="below")
        self._reason = Input(placeholder="What should it do instead?")

    def compose(self) -> ComposeResult:
        yield from (self._why, self._preview, Horizontal(self._choices, self._below))
        yield from (self._always, self._reason)

    @property
    def asking(self) -> bool:
        return bool(self._pending)

    def add(self, question: Question) -> None:
        self._pending.append(question)
        question.answer.add_done_callback(lambda _: self._remove(question))
        if len(self._pending) == 1:
            self._show_next()

    def claims(self, key: str) -> bool:
        """Acts on a key that reached the prompt, if it was meant for the question."""
        if not self._pending:
            return False
        seen_at = self._shown_at + SETTLE_SECONDS
        typed = self._box.text.lower()
        named = next((i for i, option in enumerate(self._options) if typed.strip() in option.words), None)
        if key in ("pageup", "pagedown") and self._preview.overflows:
            self._preview.action_page_down() if key == "pagedown" else self._preview.action_page_up()
        elif key in ("left", "right") and (self._engaged or not typed):
            self._index = max(0, min(self._index + (1 if key == "right" else -1), len(self._options) - 1))
        elif key == "tab" and typed and not self._box.completing and time.monotonic() > seen_at:
            self._engaged = not self._engaged
        elif key == "enter" and self._ready:
            self._choose(self._index)
        elif key == "enter" and named is not None and self._box.begun_at > seen_at:
            self._box.set_draft("")
            self._choose(named)
        elif key == "escape" and self._pending[0].tool == TRUST:
            self._answer(Answer("no"))
        else:
            self._engaged, self._typed_at = False, time.monotonic()
            return False
        self.draw()
        return True

    def draw(self) -> None:
        if not self._pending:
            return
        state = (self._pending[:], self._index, self._ready, self._preview.has_more, self._hint)
        if state == self._drawn:
            return
        self._drawn = state
        chosen = "bold reverse $warning" if self._ready else "underline $text-muted"
        self._choices.update(
            Content("  ").join(
                Content(f" {option.label} ").stylize(chosen if index == self._index else "")
                for index, option in enumerate(self._options)
            )
        )
        self._below.update("↓ more below · pgdn" if self._preview.has_more else "")
        question, waiting = self._pending[0], len(self._pending) - 1
        parts = [f"1 of {waiting + 1}" if waiting else "", question.asker, *_title(question)]
        self.border_title = Content(one_line(" · ".join(filter(None, parts))))
        self.border_subtitle = self._hint

    @property
    def _options(self) -> list[_Option]:
        question = self._pending[0]
        if question.tool == TRUST:
            return [_NO._replace(label="Not now"), _YES._replace(label="Trust it")]
        return [_YES, _ALWAYS, _NO, _EXPLAIN] if question.always else [_YES, _NO, _EXPLAIN]

    @property
    def _ready(self) -> bool:
        at_rest = time.monotonic() > max(self._shown_at, self._typed_at) + SETTLE_SECONDS
        return self._engaged or (at_rest and not self._box.text)

    @property
    def _hint(self) -> str:
        if self._reason.display:
            return "enter send · esc back"
        if self._ready:
            return (
                f"←→ choose · enter confirm · esc {'not now' if self._pending[0].tool == TRUST else 'stop'}"
            )
        return "tab to answer · your draft stays" if self._box.text else ""

    def _show_next(self) -> None:
        self._close_reason()
        self.display = bool(self._pending)
        if self._pending:
            question = self._pending[0]
            self._index, self._engaged = 0, False
            self.cover(self.app.screen not in self.ancestors)
            self._why.update(Content(printable(question.why)))
            self._always.update(Content(f" Always: {printable(question.always)}"))
            self._always.display = bool(question.always)
            self._preview.show(question.preview or question.subject, question.form)
            self.draw()

    def cover(self, covered: bool) -> None:
        """A question counts as shown only from when nothing hides it."""
        self._shown_at = math.inf if covered else time.monotonic()

    def _remove(self, question: Question) -> None:
        if question in self._pending and self.is_running:
            was_shown = question is self._pending[0]
            self._pending.remove(question)
            if was_shown:
                self._show_next()

    def _answer(self, answer: Answer) -> None:
        question = self._pending[0]
        if not question.answer.done():
            question.answer.set_result(answer)
        self._remove(question)

    def _choose(self, index: int) -> None:
        if answer := self._options[index].answer:
            self._answer(answer)
        else:
            self._reason.display = True
            self.screen.set_focus(self._reason)

    def _close_reason(self) -> None:
        if self._reason.value:
            self._box.give_back(self._reason.value)
            self._reason.clear()
        if self._reason.has_focus:
            self.screen.set_focus(self._box)
        self._reason.display = False

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._choices and time.monotonic() > self._shown_at + SETTLE_SECONDS:
            ends = accumulate(len(option.label) + 4 for option in self._options)
            column = event.screen_x - self._choices.region.x
            self._choose(next(index for index, end in enumerate(ends) if column < end))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._reason.display:
            self._reason.clear()
            self._answer(Answer("no", event.value.strip()))

    def key_escape(self, event: events.Key) -> None:
        event.stop()
        self._close_reason()
