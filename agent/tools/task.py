from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from agent.conversation import Conversation
from agent.events import Emit, Event, Notice, Question, Recorded, Retrying, ToolStarted
from agent.gate import Gate
from agent.loop import Loop
from compaction.blocks import Text
from compaction.records import Prompt, Reply, Result, Spend
from tools.base import Context, Output, Tool
from tools.text import count
from tools.workspace import Workspace


class TaskArguments(Struct):
    prompt: Annotated[
        str, Meta(pattern=r"\S", description="The whole task: it sees nothing of this conversation")
    ]
    description: Annotated[str, Meta(description="3 to 5 words")] = ""


class Task(Tool[TaskArguments]):
    name = "Task"
    description = (
        "Hand a self-contained job, such as a wide search, to a sub-agent with its own context. "
        "Only its report comes back. Several in one reply run at once."
    )
    arguments = TaskArguments
    parallel = True

    def __init__(self, conversation: Conversation, gate: Gate, start: Callable[[Emit], Loop]) -> None:
        self._conversation, self._gate, self._start = conversation, gate, start

    def subject(self, args: TaskArguments, workspace: Workspace) -> str:
        return args.description or args.prompt[:60]

    async def run(self, args: TaskArguments, context: Context) -> Output:
        def relay(event: Event) -> None:
            match event:
                case Recorded(Reply() | Spend() as billed):
                    spend = Spend(
                        purpose="sub-task", model=billed.model, usage=billed.usage, dollars=billed.dollars
                    )
                    self._conversation.append(spend)
                case Recorded(
                    Prompt(steering=True) as reason
                ):  # For a refusal. It may hold for the parent too.
                    self._conversation.tell(reason)
                case Recorded(Result(brief="refused") as refused):
                    self._conversation.emit(
                        Notice(f"A sub-task was refused {refused.tool} {refused.subject[:200]}")
                    )
                case Question():
                    self._conversation.emit(replace(event, asker=self.subject(args, context.workspace)))
                case ToolStarted():
                    context.progress(f"{event.tool} {' '.join(event.subject[:200].split())}\n")
                case Notice(text) | Retrying(text):
                    context.progress(f"{text}\n")

        loop = self._start(relay)
        loop.workspace.cwd = context.workspace.cwd
        loop.prompts.waiting.append(Prompt(blocks=(Text(args.prompt),)))
        try:
            ended = await loop.turn()
        finally:
            await loop.close()
        self._gate.stop = self._gate.stop or loop.gate.stop
        view = loop.conversation.view
        changed = tuple(path for path, known in view.ledger.files.items() if known.changed)
        report = ended.text if ended.reason == "done" else f"The sub-task stopped early: {ended.text}"
        brief = count(ended.steps, "step") + (
            f" · ${dollars:.2f}" if (dollars := view.spending.dollars) else ""
        )
        return Output(report, brief, is_error=ended.reason != "done", changed_unseen=changed)
