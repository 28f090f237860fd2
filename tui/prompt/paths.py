"""Finds the project's paths that match a few typed characters."""

import asyncio
import re
from collections.abc import Iterable

_PAGE = 2_000  # Paths searched between two chances for the screen to take a key.

_Pages = list[tuple[list[str], str]]  # Some paths, and a text with one line for each.


class PathIndex:
    """Paths lie shortest first in long strings: the search runs in C, and its first hits are its best."""

    def __init__(self, files: Iterable[str]) -> None:
        paths = {file for file in files if "\n" not in file}
        folders = {path.rpartition("/")[0] for path in paths}
        while folders := folders - {""}:
            paths.update(f"{folder}/" for folder in folders)
            folders = {folder.rpartition("/")[0] for folder in folders}
        ordered = sorted(paths, key=lambda path: (len(path), path))
        pages = [ordered[start : start + _PAGE] for start in range(0, len(ordered), _PAGE)]
        self._paths = [(page, _lines(page)) for page in pages]
        self._names = [(page, _lines(path.rstrip("/").rpartition("/")[2] for path in page)) for page in pages]

    async def find(self, query: str, limit: int) -> list[str]:
        """Names that start with the query, then paths that hold it; failing those, names with its letters."""
        query = query.lower().removeprefix("./")
        if holding := await _matching(self._paths, re.escape(query) or "\n", limit):
            starting = await _matching(self._names, re.escape(f"\n{query}"), limit)
            return list(dict.fromkeys(starting + holding))[:limit]
        in_order = "".join(f"[^\n{letter}]*+{letter}" for letter in map(re.escape, query))
        return await _matching(self._names, f"\n{in_order}", limit)


def _lines(texts: Iterable[str]) -> str:
    return "".join(f"\n{text}" for text in texts).lower()


async def _matching(pages: _Pages, pattern: str, limit: int) -> list[str]:
    found: list[str] = []
    search = re.compile(f"{pattern}[^\n]*").finditer
    for paths, text in pages:
        line, counted_to = -1, 0
        for match in search(text):
            line += text.count("\n", counted_to, match.end())
            counted_to = match.end()
            found.append(paths[line])
            if len(found) == limit:
                return found
        await asyncio.sleep(0)
    return found
