"""Images that a prompt names. Dropping a file on a terminal types its path, quoted or escaped."""

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from compaction.blocks import Media

MAX_IMAGES = 20

_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_WORD = re.compile(r"""(?<!\S)[@(]?(?:(["'`])([^\n]{1,1024}?)\1|((?:\\.|\S)++))""")


async def attached_images(text: str, root: Path, warn: Callable[[str], None]) -> list[Media]:
    """One that cannot be sent is left out with a warning, since the prompt may be about that very fault."""
    from tools.base import ToolError
    from tools.media import load_media

    paths = await asyncio.to_thread(_named_images, text, root)
    if len(paths) > MAX_IMAGES:
        warn(f"The prompt names {len(paths)} images. Only the first {MAX_IMAGES} are attached.")
    images = []
    for path in paths[:MAX_IMAGES]:
        try:
            image = await load_media(path)
        except (ToolError, OSError) as error:
            warn(f"{path.name} is not attached: {error}")
        else:
            images.append(Media(image.media_type, image.data))
    return images


def _named_images(text: str, root: Path) -> list[Path]:
    paths = []
    for _, quoted, bare in _WORD.findall(text):
        name = quoted or bare.rstrip(".,;:!?)")
        if not name.lower().endswith(_SUFFIXES):
            continue
        name = quoted or re.sub(r"\\(.)", r"\1", name)
        name = unquote(name.removeprefix("file://")) if name.startswith("file://") else name
        # Unlike Path's methods, these two do not raise at a word that could never be a path.
        path = root / os.path.expanduser(name)  # noqa: PTH111
        if os.path.isfile(path):  # noqa: PTH113
            paths.append(path)
    return list(dict.fromkeys(paths))
