"""`foldline demo`: a scripted model drives the real loop, tools and layers, in a folder that is thrown away."""

import asyncio
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agent.setup.environment import child_environment
from agent.setup.settings import Settings, load_settings
from foldline.demo.project import lay_out
from foldline.demo.script import PROMPT
from foldline.demo.server import ScriptedModel
from foldline.usage import has_terminal

BANNER = "Demo: the model is a script. The tools and the compaction are real."
PACE_SECONDS = 0.045

_SETTINGS = {
    "model": "scripted",
    "context_window": 16_000,
    "compaction": {"working_set": 9_000, "max_age": 8},
    "permission_mode": "acceptEdits",
    "permissions": {"allow": ["Bash(python3 -m *)"]},
}


def run_demo() -> int:
    if not has_terminal():
        from foldline.headless import run_headless

        print(BANNER, flush=True)
        with stage(pace=0) as (settings, root):
            return asyncio.run(run_headless(settings, root, None, PROMPT, "steps"))

    from tui.app import FoldlineApp

    with stage(PACE_SECONDS) as (settings, root):
        app = FoldlineApp(settings, root, prompt=PROMPT, banner=BANNER)
        app.run()
    return app.return_code or 0


@contextmanager
def stage(pace: float) -> Iterator[tuple[Settings, Path]]:
    """The project, the model and a home of their own, so that nothing of the user's is read or changed."""
    with tempfile.TemporaryDirectory(prefix="foldline-demo-") as folder, ScriptedModel(pace) as model:
        home = Path(folder).resolve()
        root = home / "tally"
        lay_out(root)
        threading.Thread(target=model.serve_forever, args=(0.05,), daemon=True).start()
        try:
            with _environment(home, model.url):
                yield asyncio.run(load_settings(root, _SETTINGS)), root
        finally:
            model.shutdown()


@contextmanager
def _environment(home: Path, url: str) -> Iterator[None]:
    users, kept = dict(os.environ), child_environment()
    os.environ.clear()
    os.environ.update(
        {
            name: value
            for name, value in kept.items()
            if not name.startswith(("ANTHROPIC", "CLAUDE", "PYTHON"))
        },
        HOME=str(home),
        FOLDLINE_HOME=str(home / ".foldline"),
        ANTHROPIC_BASE_URL=url,
        no_proxy="127.0.0.1",
        PATH=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path(kept)]),
        PYTHONDONTWRITEBYTECODE="1",
    )
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(users)
