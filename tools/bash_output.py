"""The BashOutput tool: it polls and stops background jobs."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from tools.base import Context, Output, Tool, ToolError
from tools.bash import MAX_TIMEOUT_MS, with_notes
from tools.workspace import Workspace


class BashOutputArguments(Struct):
    job: int
    wait: Annotated[int, Meta(ge=0, description="Milliseconds to wait for it to end")] = 0
    stop: bool = False


class BashOutput(Tool[BashOutputArguments]):
    name = "BashOutput"
    description = "Get a background job's new output and its state, or stop it."
    arguments = BashOutputArguments

    def subject(self, args: BashOutputArguments, workspace: Workspace) -> str:
        return f"job {args.job}"

    async def run(self, args: BashOutputArguments, context: Context) -> Output:
        jobs = context.workspace.jobs
        job = jobs.background.get(args.job)
        if job is None:
            running = "; ".join(jobs.running()) or "none"
            raise ToolError(f"There is no job {args.job}; jobs end when Foldline exits. Running: {running}.")
        await asyncio.wait([job.life], timeout=min(args.wait, MAX_TIMEOUT_MS) / 1000)
        if job.life.done():
            state = f"exit {job.child.code}"
        elif args.stop:
            await job.stop()
            state = "stopped"
        else:
            state = "running"
        output = await job.capture.take(ended=state != "running")
        return replace(with_notes(output, f"Job {args.job}: {state}"), brief=state)
