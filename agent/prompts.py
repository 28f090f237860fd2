"""The prompts that wait for the loop's next step."""

from collections import deque

from msgspec.structs import replace

from agent.conversation import Conversation
from agent.events import Changed, Notice, TurnOver
from agent.gate import Gate
from agent.setup.skills import Skills
from compaction.blocks import Text, text_of
from compaction.records import Note, Prompt


class PromptQueue:
    def __init__(self, conversation: Conversation, gate: Gate, skills: Skills, from_user: bool) -> None:
        """A sub-task's prompt is the model's: it meets no prompt hook, and cannot start a command."""
        self._conversation, self._gate, self._skills, self._from_user = conversation, gate, skills, from_user
        self.waiting: deque[Prompt] = deque()

    async def deliver(self, steering: bool) -> None:
        """A prompt leaves the queue only once it is in the log, or has been taken back or turned away."""
        delivered = False
        while self.waiting:
            prompt = self.waiting[0]
            objection = await self._objection_to(prompt) if self._from_user else ""
            expanded, skill = await self._expanded(prompt) if self._from_user else (prompt, None)
            if not self.waiting or self.waiting[0] is not prompt:
                continue
            if objection:
                self._conversation.emit(Notice(f"A hook turned your message away: {objection}", "warning"))
            else:
                self._conversation.append(replace(expanded, steering=steering or delivered))
                if skill:  # After the prompt, so that a rewind takes both back.
                    self._conversation.append(skill)
                delivered = True
            self.waiting.popleft()
            self._conversation.emit(Changed())
        if not delivered and not steering:
            raise TurnOver("interrupted", "Nothing was sent.")

    async def _objection_to(self, prompt: Prompt) -> str:
        hooked = await self._gate.fire("UserPromptSubmit", prompt=prompt.shown)
        return hooked.block or hooked.stop

    async def _expanded(self, prompt: Prompt) -> tuple[Prompt, Note | None]:
        """A custom command becomes its text. A skill is loaded beside the message, so that it outlives a fold."""
        typed = text_of(prompt.blocks)
        name, arguments = [*typed[1:].split(None, 1), "", ""][:2]
        skill = self._skills.find(name) if typed.startswith("/") else None
        body = await self._skills.expand(name, arguments) if skill else None
        if not skill or not body:
            return prompt, None
        loaded = Note(topic=f"skill:{name}", text=body, standing=True) if skill.folder else None
        text = f"Use the {name} skill, which is loaded with this message. {arguments}" if loaded else body
        media = [block for block in prompt.blocks if not isinstance(block, Text)]
        return replace(prompt, blocks=(*media, Text(text)), typed=prompt.shown), loaded
