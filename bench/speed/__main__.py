"""Times the installed command in a real terminal, against the fake API. Needs no key."""

import argparse
import compileall
import os
import platform
import shlex
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.speed import growth, keys, rig, rivals, toolbox

_PACKAGES = ("foldline", "tui", "agent", "tools", "compaction")
_WITH_ONLY_LOOPBACK = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
]


def sections(pi: rig.Program | None) -> dict[str, Callable[[], None]]:
    return {
        "start": partial(rivals.start, pi),
        "conversation": partial(rivals.conversation, pi),
        "keys": keys.while_busy,
        "scrollback": keys.long_scrollback,
        "steps": growth.steps,
        "transcript": growth.large_transcript,
        "picker": growth.many_conversations,
        "search": toolbox.searching,
        "tools": toolbox.files_and_commands,
        "commands": growth.command_line,
    }


def main() -> None:
    names = list(sections(None))
    parser = argparse.ArgumentParser(prog="python -m bench.speed", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(names)} (default: all)")
    parser.add_argument("--pi", metavar="COMMAND", type=shlex.split, help="also measure pi (Linux only)")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.sections) - set(names):
        parser.error(f"there is no section {min(unknown)!r}")
    if options.pi and not options.isolated:  # Another's program gets no way out of this machine.
        os.execvp("unshare", [*_WITH_ONLY_LOOPBACK, *sys.orig_argv, "--isolated"])

    for folder in (
        Path(sysconfig.get_path("purelib")),
        *(Path(__file__).parents[2] / name for name in _PACKAGES),
    ):
        compileall.compile_dir(folder, quiet=2)
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    )
    for name in options.sections or names:
        sections(options.pi and rig.pi(options.pi))[name]()


if __name__ == "__main__":
    main()
