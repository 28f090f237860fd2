"""A model for tests: it says what it was told to, in order."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from bench.testbed.prompt import ApiError, Json
from bench.testbed.server import Reply, asks_for_summary, say

Answer = str | Json | list[Json] | Reply | ApiError
ScriptStep = Answer | Callable[[Json], Answer]

SUMMARY = "<summary>The work so far went as asked, and nothing is left open.</summary>"


class Script:
    """A `respond` for Server. Once its steps run out it says "Done.".

    Summaries are asked for at times that a test cannot foresee, so they take no step: `summary`
    answers every one.
    """

    def __init__(self, *steps: ScriptStep, summary: ScriptStep = SUMMARY) -> None:
        self.steps = deque(steps)
        self.summary = summary
        self.requests: list[Json] = []
        self.summary_requests: list[Json] = []

    def add(self, *steps: ScriptStep) -> None:
        self.steps.extend(steps)

    def __call__(self, request: Json, tokens: int) -> Reply:
        if asks_for_summary(request):
            self.summary_requests.append(request)
            return replace(_reply(self.summary, request), kind="summary")
        self.requests.append(request)
        return _reply(self.steps.popleft() if self.steps else "Done.", request)


def _reply(step: ScriptStep, request: Json) -> Reply:
    answer = step(request) if callable(step) else step
    match answer:
        case ApiError():
            raise answer
        case Reply():
            return answer
        case str():
            return Reply([say(answer)])
        case dict():
            return Reply([answer])
        case list():
            return Reply(answer)
    raise TypeError(f"a script step cannot be {answer!r}")
