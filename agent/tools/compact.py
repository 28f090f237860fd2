from typing import Annotated

from msgspec import Meta, Struct

from agent.pipeline import Pipeline
from tools.base import Context, Output, Tool
from tools.workspace import Workspace


class CompactArguments(Struct):
    focus: Annotated[str, Meta(description="What the notes must keep")] = ""


class Compact(Tool[CompactArguments]):
    name = "Compact"
    description = (
        "Replace the conversation so far by notes. Rarely needed, as this happens by itself: "
        "use it when asked, or when turning to unrelated work."
    )
    arguments = CompactArguments

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def subject(self, args: CompactArguments, workspace: Workspace) -> str:
        return args.focus

    async def run(self, args: CompactArguments, context: Context) -> Output:
        self._pipeline.requested = args.focus
        return Output("It will be compacted before your next step, if that makes it smaller.")
