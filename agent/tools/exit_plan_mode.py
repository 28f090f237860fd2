from typing import Annotated

from msgspec import Meta, Struct

from agent.conversation import Conversation
from tools.base import Access, Context, Output, Tool, ToolError
from tools.permissions import Permissions
from tools.workspace import Workspace


class PlanArguments(Struct):
    plan: Annotated[str, Meta(min_length=1, description="Markdown")]


class ExitPlanMode(Tool[PlanArguments]):
    name = "ExitPlanMode"
    description = "In plan mode only: put your plan to the user. Once they approve it, carry it out."
    arguments = PlanArguments

    def __init__(self, conversation: Conversation, permissions: Permissions) -> None:
        self._conversation, self._permissions = conversation, permissions

    def subject(self, args: PlanArguments, workspace: Workspace) -> str:
        return args.plan.strip().partition("\n")[0].lstrip("# ")

    async def access(self, args: PlanArguments, workspace: Workspace) -> Access:
        if self._permissions.mode != "plan":
            raise ToolError("Plan mode is off. Go ahead with the work.")
        return Access(confirm=True, preview=args.plan, form="markdown")

    async def run(self, args: PlanArguments, context: Context) -> Output:
        if self._permissions.mode == "plan":
            self._permissions.mode = "default"
            self._conversation.choose("mode", "default")
        self._conversation.note("plan", f"The plan that the user approved:\n\n{args.plan}", standing=True)
        return Output("The user approved the plan. Carry it out.", "approved and pinned")
