import asyncio
import json
import os
import shlex

import pytest

from agent.setup.hooks import MAX_OUTPUT_CHARACTERS, Hooks, Outcome
from agent.setup.settings import load_settings


@pytest.fixture
def fire(repo, user):
    async def fire(event, *hooks, matcher="", match="", **payload):
        listed = [{"command": hook} if isinstance(hook, str) else hook for hook in hooks]
        user.write(".claude/settings.json", {"hooks": {event: [{"matcher": matcher, "hooks": listed}]}})
        settings = await load_settings(repo.path, {})
        runner = Hooks(settings.hooks, repo.path, {"PATH": os.environ["PATH"]}, "id", repo.path / "log")
        return await runner.fire(event, match, **payload)

    return fire


def answers(**answer):
    return f"echo {shlex.quote(json.dumps(answer))}"


def decides(decision, **more):
    return answers(hookSpecificOutput={"hookEventName": "PreToolUse", "permissionDecision": decision, **more})


async def test_the_event_arrives_as_json_and_never_as_shell(fire, repo):
    call = {"tool_name": "Bash", "tool_input": {"command": "$(touch ran) é"}}
    assert await fire("PreToolUse", 'cat > "$CLAUDE_PROJECT_DIR/got"', match="Bash", **call) == Outcome()
    common = {"session_id": "id", "transcript_path": str(repo.path / "log"), "cwd": str(repo.path)}
    assert json.loads((repo.path / "got").read_text()) == {**common, "hook_event_name": "PreToolUse", **call}
    assert not (repo.path / "ran").exists()


@pytest.mark.parametrize(
    ("matcher", "tool", "runs"),
    [
        ("*", "Bash", True),
        ("Edit|Write", "Write", True),
        ("Edit|Write", "TodoWrite", False),
        ("mcp__git__.*", "mcp__git__log", True),
        ("bash", "Bash", False),
    ],
)
async def test_matchers(fire, matcher, tool, runs):
    assert bool((await fire("PreToolUse", "exit 2", matcher=matcher, match=tool)).block) == runs


@pytest.mark.parametrize(
    ("event", "command", "expected"),
    [
        ("PreToolUse", "echo no >&2; exit 2", Outcome(block="no", decision="deny")),
        ("PreToolUse", decides("deny", permissionDecisionReason="no"), Outcome(block="no", decision="deny")),
        (
            "PreToolUse",
            decides("allow", updatedInput={"a": 1}),
            Outcome(decision="allow", updated_input={"a": 1}),
        ),
        ("PreToolUse", answers(decision="approve"), Outcome(decision="allow")),
        ("PostToolUse", "echo only chatter", Outcome()),
        ("PostToolUse", answers(hookSpecificOutput={"additionalContext": "lint"}), Outcome(context="lint")),
        ("UserPromptSubmit", "echo on main", Outcome(context="on main")),
        ("PreCompact", "echo keep the plan", Outcome(context="keep the plan")),
        ("PostCompact", answers(systemMessage="saved"), Outcome(warnings=("saved",))),
        ("Stop", answers(decision="block", reason="tests fail"), Outcome(block="tests fail")),
        ("Stop", answers(**{"continue": False, "stopReason": "enough"}), Outcome(stop="enough")),
    ],
)
async def test_answers(fire, event, command, expected):
    assert await fire(event, command) == expected


async def test_the_strictest_decision_wins_and_a_repeated_hook_runs_once(fire, repo):
    outcome = await fire("PreToolUse", decides("allow"), decides("ask"), "echo x >> runs", "echo x >> runs")
    assert (outcome.decision, (repo.path / "runs").read_text()) == ("ask", "x\n")


@pytest.mark.parametrize(
    ("hook", "words"),
    [
        ("echo broken >&2; exit 1", "exited with 1: broken"),
        ({"command": "sleep 100", "timeout": 0.05}, "stopped after 0.05 s"),
        ("echo '{oops'", "JSON that cannot be used"),
        (decides("maybe"), "permissionDecision"),
    ],
)
async def test_a_broken_hook_warns_and_blocks_nothing(fire, hook, words):
    outcome = await fire("PreToolUse", hook)
    assert (outcome.block, outcome.decision) == ("", None) and words in outcome.warnings[0]


async def test_a_flood_in_either_direction_is_harmless(fire):
    outcome = await fire("UserPromptSubmit", "yes | head -c 3000000", prompt="\udc00" + "x" * 1_000_000)
    assert MAX_OUTPUT_CHARACTERS < len(outcome.context) < MAX_OUTPUT_CHARACTERS + 20


@pytest.mark.parametrize(
    ("rule", "tool", "arguments", "runs"),
    [
        ("Bash(git push *)", "Bash", {"command": "make && git push origin"}, True),
        ("Bash(git push *)", "Bash", {"command": "git status > .git/x"}, False),
        ("Bash(git push *)", "Read", {"file_path": "git push"}, False),
        ("Edit(*.ts)", "Write", {"file_path": "src/a.ts"}, True),
        ("Edit(*.ts)", "Edit", {"file_path": "src/a.py"}, False),
        ("WebFetch(domain:a.test)", "WebFetch", {"url": "http://b.test/"}, False),
    ],
)
async def test_a_condition_is_a_permission_rule(fire, rule, tool, arguments, runs):
    hook = {"command": "exit 2", "if": rule}
    assert (
        bool((await fire("PreToolUse", hook, match=tool, tool_name=tool, tool_input=arguments)).block) == runs
    )


async def test_a_program_with_arguments_gets_them_as_text(fire, repo):
    hook = {"command": "echo", "args": ["${CLAUDE_PROJECT_DIR}/x", "$HOME; it's"]}
    assert (await fire("UserPromptSubmit", hook)).context == f"{repo.path}/x $HOME; it's"


async def test_a_background_hook_is_not_waited_for(fire, repo):
    hook = {"command": "until [ -e go ]; do sleep 0.01; done; touch went; exit 2", "async": True}
    assert await fire("Stop", hook) == Outcome()
    repo.write("go", "")
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
    assert (repo.path / "went").exists()
