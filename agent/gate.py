"""Whether a call may run: hooks first, then the rules, then the user."""

import asyncio
from typing import Any

from agent.conversation import Conversation
from agent.events import Answer, Notice, Question
from agent.project import Project
from agent.setup.hooks import Outcome
from agent.setup.schema import HookEvent
from agent.setup.trust import remember_rules
from compaction.blocks import Text
from compaction.records import Prompt
from tools.base import Access, ToolError
from tools.permissions import Verdict
from tools.workspace import Workspace


class Refusal(ToolError):
    """The call was not allowed, as opposed to having failed."""


class Gate:
    def __init__(self, project: Project, conversation: Conversation, workspace: Workspace) -> None:
        self._project, self._conversation, self._workspace = project, conversation, workspace
        self.stop = ""  # Why a hook wants the turn to end.

    async def fire(self, event: HookEvent, match: str = "", **payload: Any) -> Outcome:
        """Runs the hooks, and passes on what they have to say to the user and to the model."""
        mode, cwd = self._project.permissions.mode, self._workspace.cwd
        outcome = await self._project.hooks.fire(event, match, permission_mode=mode, cwd=cwd, **payload)
        for warning in outcome.warnings:
            self._conversation.emit(Notice(warning, "warning"))
        # Before a compaction, a hook's words are for the summary's writer instead.
        if outcome.context and event != "PreCompact" and not (event == "UserPromptSubmit" and outcome.block):
            self._conversation.note("hook", outcome.context)
        self.stop = self.stop or outcome.stop
        return outcome

    async def admit(self, tool: str, subject: str, access: Access, hooked: Outcome) -> None:
        """Raises Refusal."""
        verdict = self._project.permissions.judge(tool, access, self._workspace.cwd)
        if verdict.decision == "allow" and hooked.decision == "ask":
            verdict = Verdict("ask", "A hook wants your word on this.")
        # A hook may answer for the user only where "always" could have.
        if verdict.decision == "allow" or (verdict.always and hooked.decision == "allow"):
            return
        if verdict.decision == "deny":
            raise Refusal(f"Refused. {verdict.why} Do not seek another way to the same effect.")
        if not self._project.interactive:
            raise Refusal(
                f"Refused: this needs the user's permission, and nobody can be asked in this run. {verdict.why} "
                "Go on without it, and say in your answer what you could not do."
            )
        answer = await self._ask(tool, subject, access, verdict)
        if answer.choice == "always":
            await self._always(verdict.always)
        elif answer.choice == "no" and answer.reason.strip():
            # The reason is the user's own words, so it is recorded as such and outlives the step.
            words = f"(Refusing {tool} {subject[:200]}) {answer.reason}"
            self._conversation.tell(Prompt(blocks=(Text(words),), typed=answer.reason, steering=True))
            raise Refusal(f"The user refused this, and said: {answer.reason}")
        elif answer.choice == "no":
            raise Refusal(
                "The user refused this. Do not retry it or work around it. If it is needed, ask them why."
            )

    async def _ask(self, tool: str, subject: str, access: Access, verdict: Verdict) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        preview, always = access.preview or subject, ", ".join(verdict.always)
        self._conversation.emit(Question(tool, subject, verdict.why, preview, access.form, always, answer))
        return await answer

    async def _always(self, rules: tuple[str, ...]) -> None:
        self._project.permissions.grant(rules)
        try:
            await remember_rules(self._project.root, rules)
        except OSError as error:
            self._conversation.emit(
                Notice(f"The rule holds until you quit, but was not saved: {error}", "warning")
            )
