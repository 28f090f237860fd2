"""Loading large libraries without holding up the screen."""

import asyncio
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def for_good() -> Iterator[None]:
    """What is made here lasts as long as the process, so no collection need pause to look at it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


async def preload(module: str) -> None:
    """Imports it on a thread."""
    if module not in sys.modules:
        with for_good():
            await asyncio.to_thread(import_module, module)
