"""What a conversation and all its sub-tasks share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from agent.client import Client
from agent.conversation import Conversation
from agent.paths import cache_dir, config_dir, state_dir
from agent.setup.environment import child_environment
from agent.setup.hooks import Hooks
from agent.setup.mcp import McpHub
from agent.setup.schema import Settings
from agent.setup.skills import Skills, users_skill_folders
from tools.permissions import Permissions
from tools.permissions.rules import parse_rule


@dataclass(frozen=True)
class Project:
    root: Path
    settings: Settings
    interactive: bool  # Whether there is someone to ask.
    store: Path
    env: dict[str, str]
    client: Client
    permissions: Permissions
    hooks: Hooks
    skills: Skills
    mcp: McpHub
    reported: set[str] = field(default_factory=set)  # Faults in the set-up that the user has been told of.

    @classmethod
    def around(cls, conversation: Conversation, root: Path, settings: Settings, interactive: bool) -> Self:
        env, rules = child_environment(), settings.permissions
        permissions = Permissions(
            root,
            conversation.store,
            settings.permission_mode,
            rules.allow,
            rules.deny,
            rules.ask,
            readable=users_skill_folders(),
            protected=(config_dir(), state_dir(), cache_dir()),
        )
        return cls(
            root=root,
            settings=settings,
            interactive=interactive,
            store=conversation.store,
            env=env,
            client=Client(settings),
            permissions=permissions,
            hooks=Hooks(settings.hooks, root, env, conversation.id, conversation.path),
            skills=Skills(root),
            mcp=McpHub(settings, root, env),
        )

    def offers(self, tool: str) -> bool:
        """Whether the settings leave the model a tool. One that could never run is not worth its tokens."""
        chosen, rules = self.settings.tools, map(parse_rule, self.settings.permissions.deny)
        if chosen is not None and tool not in chosen and not tool.startswith(("Mcp", "mcp__")):
            return False
        return not any(rule.names(tool) and not rule.pattern for rule in rules)
