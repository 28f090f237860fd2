"""Wires a loop to a conversation: the user's own, or a sub-task's."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from agent.briefing import Briefing
from agent.caller import Caller
from agent.conversation import Conversation
from agent.dispatch import Dispatcher
from agent.events import Emit
from agent.gate import Gate
from agent.loop import Loop
from agent.pipeline import Pipeline
from agent.project import Project
from agent.prompts import PromptQueue
from agent.recent_files import recent_files
from agent.setup.environment import secrets
from agent.setup.skills import SkillTool
from agent.toolbox import Toolbox
from agent.tools.compact import Compact
from agent.tools.exit_plan_mode import ExitPlanMode
from agent.tools.recall import Recall
from agent.tools.task import Task
from agent.tools.web_search import WebSearch
from tools.base import Tool
from tools.builtin import builtin_tools
from tools.workspace import Workspace


def assemble(
    project: Project, conversation: Conversation, spent: Callable[[], float], is_subtask: bool = False
) -> Loop:
    workspace = Workspace(
        project.root,
        project.root,
        project.store,
        project.env,
        secrets(),
        conceals=project.permissions.conceals,
    )
    recall_workspace(conversation, workspace)
    caller = Caller(project.client, conversation, project.settings)
    gate = Gate(project, conversation, workspace)
    files = partial(recent_files, conversation, workspace, project.permissions)
    pipeline = Pipeline(
        conversation, caller, project.settings.compaction, gate, workspace.jobs.running, files
    )
    briefing = Briefing(project, conversation, is_subtask)

    def subtask(emit: Emit) -> Loop:
        path = project.store / "tasks" / f"{os.urandom(4).hex()}.jsonl"
        child = Conversation(path, project.root, emit, origin=f"sub-task of {conversation.id}")
        for name, value in conversation.view.choices.items():
            child.choose(name, value)
        return assemble(project, child, spent, is_subtask=True)

    tools: list[Tool[Any]] = [
        *builtin_tools(),
        Recall(conversation),
        Compact(pipeline),
        SkillTool(project.skills),
        WebSearch(caller),
        Task(conversation, gate, subtask),
        ExitPlanMode(conversation, project.permissions),
    ]
    toolbox = Toolbox(project, tools, lambda: caller.model.window, is_subtask)
    dispatcher = Dispatcher(conversation, toolbox, workspace, gate, briefing, pipeline.situation)
    return Loop(
        project,
        conversation,
        workspace,
        toolbox,
        briefing,
        caller,
        pipeline,
        gate,
        PromptQueue(conversation, gate, project.skills, from_user=not is_subtask),
        dispatcher,
        spent,
        is_subtask,
    )


def recall_workspace(conversation: Conversation, workspace: Workspace) -> None:
    """What the model knows of files, and where its shell is, come from the log: so they outlive a restart."""
    ledger = conversation.view.ledger
    workspace.stamps = {path: known.stamp for path, known in ledger.files.items() if known.stamp}
    workspace.cwd = (
        Path(ledger.cwd)
        if ledger.cwd and conversation.view.project == str(workspace.root)
        else workspace.root
    )
