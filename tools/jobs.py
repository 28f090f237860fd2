"""The commands that a conversation has started, so that none outlives it."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tools.process import Child

if TYPE_CHECKING:
    from tools.capture import Capture

WATCH_SECONDS = 0.25


@dataclass
class Job:
    command: str
    child: Child
    capture: "Capture"
    life: asyncio.Task[None] = field(init=False)  # Done once nothing of it is left.

    def __post_init__(self) -> None:
        self.life = asyncio.create_task(self._watch())

    async def stop(self) -> None:
        # A finished job's process id may be another program's by now.
        if not self.life.done():
            await self.child.end()
            self.life.cancel()
            await asyncio.wait([self.life])

    async def _watch(self) -> None:
        await self.child.wait()
        while self.child.alive:
            await asyncio.sleep(WATCH_SECONDS)


class Jobs:
    def __init__(self) -> None:
        self.foreground: set[Child] = set()
        self.background: dict[int, Job] = {}

    def add(self, job: Job) -> int:
        number = len(self.background) + 1
        self.background[number] = job
        return number

    def running(self) -> list[str]:
        jobs = self.background.items()
        return [
            f"job {number}: {' '.join(job.command.split())[:200]}"
            for number, job in jobs
            if not job.life.done()
        ]

    async def close(self) -> None:
        await asyncio.gather(
            *(child.end() for child in self.foreground), *(job.stop() for job in self.background.values())
        )
