"""What the user has submitted and nothing has acted on yet."""

import asyncio


class Inbox:
    """One reader takes texts in order, so a prompt sent straight after /clear is in the new conversation."""

    def __init__(self) -> None:
        self.waiting: list[str] = []
        self._arrived = asyncio.Event()

    def put(self, text: str) -> None:
        self.waiting.append(text)
        self._arrived.set()

    def take_back(self) -> list[str]:
        texts, self.waiting = self.waiting, []
        return texts

    async def next(self) -> str:
        while not self.waiting:
            self._arrived.clear()
            await self._arrived.wait()
        return self.waiting.pop(0)
