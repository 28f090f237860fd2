"""Draws the README's picture from a real run of the demo: `python -m bench.picture`."""

import asyncio
import os
import re
from pathlib import Path

from agent.agent import Agent
from agent.setup.schema import Settings
from foldline.demo import BANNER, PACE_SECONDS, stage
from foldline.demo.script import PROMPT
from tui.app import FoldlineApp

PICTURE = Path(__file__).parents[1] / "docs" / "foldline.svg"
SIZE = (104, 44)
FONTS = "ui-monospace, SFMono-Regular, Menlo, Consolas, DejaVu Sans Mono, monospace"


def bugs_are_fixed(agent: Agent) -> bool:
    """The moment with the most to see: a collapse is on screen, with live work below it."""
    return sum(todo.status == "completed" for todo in agent.todos) >= 2


async def screenshot(settings: Settings, root: Path) -> str:
    app = FoldlineApp(settings, root, prompt=PROMPT, banner=BANNER)
    async with app.run_test(size=SIZE) as pilot, asyncio.timeout(120):
        while not (app.chat.resumable_id and bugs_are_fixed(app.chat.agent)):
            await asyncio.sleep(0.02)
        await pilot.pause(0.4)
        return app.export_screenshot(title="foldline demo")


def self_contained(svg: str) -> str:
    """Rich's template fetches a font. Without it, each run of text is still held to its columns."""
    svg = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", FONTS).replace("<svg ", '<svg xml:space="preserve" ', 1)
    svg = svg.replace("font-size: 20px", "font-size: 20.25px")  # These fonts' letters then fill a column.
    return re.sub(r"terminal-\d+", "terminal", re.sub(r"\n\s+", "\n", svg))


def main() -> None:
    for name in ("NO_COLOR", "COLORFGBG"):
        os.environ.pop(name, None)
    with stage(PACE_SECONDS) as (settings, root):
        svg = asyncio.run(screenshot(settings, root))
    PICTURE.write_text(self_contained(svg), "utf-8")
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
