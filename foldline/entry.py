"""The console script."""

import gc
import os
import sys

_YOUNG_OBJECTS = 20_000


def main() -> None:
    # Projects often have a `tools` or `agent` package of their own, and PYTHONPATH=. to reach it. Nothing there
    # may stand in for our modules or their libraries. The variable itself stays, for the user's commands.
    ours = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    if python_path := os.environ.get("PYTHONPATH"):
        theirs = {os.path.abspath(entry) for entry in python_path.split(os.pathsep)}
        sys.path[:] = [entry for entry in sys.path if entry == ours or os.path.abspath(entry) not in theirs]

    # Starting makes many objects and little garbage, and at the usual 700 it would collect hundreds of times.
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        _run(sys.argv[1:])
    finally:
        gc.freeze()  # Or the interpreter would walk every object, several times, on its way out.


def _run(arguments: list[str]) -> None:
    from foldline.usage import has_terminal

    # The parser takes a third of a start to load, and the commonest starts have nothing to parse.
    latest = arguments in (["-c"], ["--continue"])
    by_id = len(arguments) == 2 and arguments[0] in ("-r", "--resume") and arguments[1].isalnum()
    if (latest or by_id or not arguments) and has_terminal():
        from foldline.start import Start, start

        sys.exit(start(Start(latest=latest, resume=arguments[1] if by_id else None)))

    from foldline.cli import run

    run(arguments)
