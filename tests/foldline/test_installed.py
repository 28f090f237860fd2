"""What only a process of its own can show."""

import json
import os
import re
import signal
import subprocess

import pytest

from bench.testbed import call
from tests.arranging import holding, results, write
from tests.foldline.conftest import INSTALLED


def run(*arguments, cwd=None, **environment):
    """Its output, and the top-level packages that it imported."""
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"} | environment
    ran = subprocess.run(
        [INSTALLED, *arguments],
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    )
    return ran.stdout, set(re.findall(r"\| +(\w+)", ran.stderr))


@pytest.mark.parametrize(("flag", "words"), [("--help", "doctor"), ("--version", "foldline 0")])
def test_help_and_version_load_nothing_heavy(flag, words):
    printed, imported = run(flag)
    assert words in printed and "typer" in imported
    assert not imported & {"textual", "anthropic", "agent", "rich"}


def test_the_shell_can_complete_options():
    asked = {
        "_FOLDLINE_COMPLETE": "complete_bash",
        "COMP_WORDS": "foldline --permission-mode pl",
        "COMP_CWORD": "2",
    }
    assert run(**asked)[0].split() == ["plan"]


def test_a_project_with_packages_named_like_ours_keeps_its_own(script, server, root):
    for package in ("agent", "tools", "compaction", "tui", "typer"):
        write(root, f"{package}/__init__.py", "")
    script.add(call("Bash", command='echo "path=$PYTHONPATH key=$ANTHROPIC_API_KEY"'))
    printed, imported = run("-p", "go", "--allowedTools", "Bash", cwd=root, PYTHONPATH=".")
    assert printed == "Done.\n" and results(script.requests[1]) == ["path=. key="]
    assert "anthropic" in imported and not imported & {"textual", "mcp"}


def test_a_signal_ends_the_command_and_the_result_is_still_printed(script, server, root):
    os.mkfifo(root / "alive")
    script.add(call("Bash", command=holding("alive")))
    command = [INSTALLED, "-p", "go", "--allowedTools", "Bash", "--output-format", "json"]
    with (
        subprocess.Popen(command, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process,
        (root / "alive").open() as held_by_sleep,
    ):
        process.send_signal(signal.SIGTERM)
        assert json.loads(process.communicate(timeout=20)[0])["subtype"] == "interrupted"
        assert held_by_sleep.read() == ""
    assert process.returncode == 128 + signal.SIGTERM
