"""The judge against real bash. `ok` is the allowed command, and `bad` leaves a mark if it is ever run."""

import os
import random
import shutil
import subprocess

import pytest

from tools.base import Access
from tools.permissions import Permissions

ROUNDS = int(os.environ.get("FOLDLINE_FUZZ_ROUNDS", "4000"))

FRAMES = [
    *(f"@{joint}@" for joint in [";", " && ", " || ", "|", " & ", "\n", " |& ", " ", " #", " \\\n", "\n\n"]),
    *["(@)", "{ @; }", "! @", "if @; then @; fi", "for x in a; do @; done", "x=$(@)", "x='@'; ok $x"],
    *["ok $(@)", "ok `@`", 'ok "$(@)"', 'ok "`@`"', "ok '@'", 'ok "@"', "ok <(@)", "ok $'@'", "ok ${x:-@}"],
    *["ok <<E\n@\nE", "ok <<'E'\n@\nE", "ok <<-E\n\t@\n\tE", "ok <<'E'\na\nE\n@", "ok <<E | @\na\nE"],
    *["ok <<< @", "ok 2>&1 @", "ok >/dev/null @", "ok $((@))", "ok a#@", "ok {a,@}", "ok \\@", "ok $@"],
]
LEAVES = ["ok", "ok", "ok a", 'ok "$x $y"', "bad", "bad a", "$(bad)", "`bad`", "ok >mark"]
NOISE = [
    *"\\'\"`$(){}#;&|<>!=-*[] \t\n\r\v\xa0",
    "\\\n",
    "\\ ",
    "E",
    "\nE\n",
    "$(",
    "${",
    " bad ",
    "$x",
    "\\\\",
    "''",
]


def generate(chance):
    def grow(depth):
        if not depth or chance.random() < 0.25:
            return chance.choice(LEAVES)
        first, *rest = chance.choice(FRAMES).split("@")
        return first + "".join(grow(depth - 1) + piece for piece in rest)

    text = grow(chance.randint(1, 3))
    for _ in range(chance.choice([0, 1, 1, 2, 3])):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(NOISE) + text[at + (chance.random() < 0.2) :]
    return text


@pytest.fixture
def marks(root):
    """Runs a command with no programs on its PATH, and gives the files that it made."""
    bash, preamble = shutil.which("bash"), 'ok() { :; }; bad() { : >ran; }; eval "shift; $1"; wait'

    def marks(command):
        environment = {"PATH": str(root), "HOME": str(root)}
        arguments = [bash, "-c", preamble, "bash", command]
        subprocess.run(arguments, cwd=root, env=environment, input=b"", capture_output=True, timeout=10)
        made = [entry.name for entry in root.iterdir()]
        for name in made:
            (root / name).unlink()
        return made

    return marks


def allowed(permissions, root, seed, rounds):
    chance = random.Random(seed)
    # Nothing but the null device is named by an absolute path, so that nothing is made elsewhere.
    commands = {
        text for _ in range(rounds) if "/" not in (text := generate(chance)).replace(">/dev/null ", "")
    }
    return [
        text
        for text in sorted(commands)
        if permissions.judge("Bash", Access(command=text), root).decision == "allow"
    ]


def test_what_a_pattern_allows_runs_nothing_else_and_writes_nothing(root, marks):
    commands = allowed(Permissions(root, root, allow=["Bash(ok *)"]), root, 1, ROUNDS)
    assert marks("ok $(bad)") == ["ran"]
    assert len(commands) > ROUNDS // 25
    assert [command for command in commands if marks(command)] == []


def test_what_a_deny_rule_lets_by_never_runs_the_denied_command(root, marks):
    commands = allowed(
        Permissions(root, root, "bypassPermissions", deny=["Bash(bad *)"]), root, 2, ROUNDS // 2
    )
    assert len(commands) > ROUNDS // 25
    assert [command for command in commands if "ran" in marks(command)] == []
