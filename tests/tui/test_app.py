"""Starting and ending."""

import os
import subprocess
import sys

import pytest

from bench.testbed import Reply, call


def test_the_first_frame_needs_nothing_heavy():
    code = "import sys, tui.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-I", "-c", code], capture_output=True, text=True, check=True)
    heavy = {"anthropic", "httpx2", "mcp", "PIL", "tiktoken", "agent.agent", "tui.commands", "markdown_it"}
    assert "tui.chat" in loaded.stdout.split()
    assert not heavy & set(loaded.stdout.split())


async def test_the_command_menu(foldline):
    async with foldline(size=(80, 16)) as user:
        user.app.chat.query_one("#welcome").display = False  # It names the temporary folder.
        await user.press("/", "down")
        await user.sees("❯ /compact")
        await user.matches("command_menu")


async def test_the_activity_line_names_the_current_todo(foldline, script, gate):
    todos = [{"content": "Read", "status": "completed"}, {"content": "Mend [it]", "status": "in_progress"}]
    script.add(call("TodoWrite", todos=todos), Reply([], hold=gate.wait))
    async with foldline(prompt="go") as user:
        await user.sees("esc to interrupt   1/2 Mend [it]")


async def test_a_conversation_that_cannot_be_opened_is_one_sentence(foldline, capsys):
    async with foldline(conversation_id="nonesuch") as user:
        pass
    assert (user.app.return_code, user.app.return_value) == (1, None)
    error = capsys.readouterr().err
    assert "nonesuch" in error
    assert "Traceback" not in error


async def test_an_unexpected_error_shows_no_key_and_leaves_the_conversation_resumable(foldline, capsys):
    key = os.environ["ANTHROPIC_API_KEY"]

    def fail():
        raise ZeroDivisionError(key)

    with pytest.raises(ZeroDivisionError):
        async with foldline() as user:
            await user.chat("hello", "Done.")
            user.app.chat.call_later(fail)
            await user.until(lambda: user.app.return_code)
    report = capsys.readouterr().err
    assert "ZeroDivisionError: [redacted]" in report
    assert key not in report
    async with foldline(conversation_id=user.app.return_value) as user:
        await user.sees("› hello", "Done.")
