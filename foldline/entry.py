"""The console script."""

import os
import sys


def main() -> None:
    # Projects often have a `tools` or `agent` package of their own, and PYTHONPATH=. to reach it. Nothing there
    # may stand in for our modules or their libraries. The variable itself stays, for the user's commands.
    ours = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    if python_path := os.environ.get("PYTHONPATH"):
        theirs = {os.path.abspath(entry) for entry in python_path.split(os.pathsep)}
        sys.path[:] = [entry for entry in sys.path if entry == ours or os.path.abspath(entry) not in theirs]

    from foldline.cli import run

    run(sys.argv[1:])
