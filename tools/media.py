"""Images and PDFs, checked and fitted here: one that the API refuses would fail every later request."""

import asyncio
import base64
import io
import warnings
from pathlib import Path
from typing import BinaryIO

from tools.base import Attachment, ToolError
from tools.files import explained, open_stamped

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".pdf"})
MAX_SOURCE_BYTES = 50_000_000
MAX_SOURCE_PIXELS = 64_000_000
MAX_IMAGE_SIDE = 2_000  # The API's limit once a request holds more than 20 images.
MAX_IMAGE_BYTES = 3_700_000  # Under 5 MB in base64, the lowest limit among the providers.
MAX_PDF_PAGES = 100
MAX_PDF_BYTES = 10_000_000

_SENT_AS_THEY_ARE = ("PNG", "JPEG", "GIF", "WEBP")


async def load_media(path: Path) -> Attachment:
    """Raises ToolError."""

    def load() -> Attachment:
        with explained("read", path), open_stamped(path)[0] as file:
            return _either(file, path.name)

    return await asyncio.to_thread(load)


async def check_media(data: bytes, name: str = "The image") -> Attachment:
    """Its type comes from its content, whatever its sender claims. Raises ToolError."""
    return await asyncio.to_thread(_either, io.BytesIO(data), name)


def _either(file: BinaryIO, name: str) -> Attachment:
    return pdf(file, name, slice(None))[0] if file.read(5) == b"%PDF-" else image(file, name)


def image(file: BinaryIO, name: str) -> Attachment:
    from PIL import Image, ImageOps

    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Our own limit is lower.
    data = _content(file, name)
    try:
        with Image.open(io.BytesIO(data), formats=[*_SENT_AS_THEY_ARE, "BMP", "TIFF"]) as source:
            if source.width * source.height > MAX_SOURCE_PIXELS:
                raise Image.DecompressionBombError
            fits = max(source.size) <= MAX_IMAGE_SIDE and len(data) <= MAX_IMAGE_BYTES
            if fits and source.format in _SENT_AS_THEY_ARE:
                source.load()  # A cut or corrupt file shows only when it is decoded.
                return _attachment(f"image/{source.format.lower()}", data)
            source.thumbnail((MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))
            picture = ImageOps.exif_transpose(source).convert(
                "RGBA" if source.has_transparency_data else "RGB"
            )
            is_photo = source.format in ("JPEG", "MPO")
    except Image.DecompressionBombError:
        raise ToolError(f"{name} has over {MAX_SOURCE_PIXELS:,} pixels. Scale it down first.") from None
    except Exception:  # Decoders raise errors of every kind on damaged input.
        raise ToolError(f"{name} is not a valid image. See what it is with Bash (file, head).") from None
    encoded = io.BytesIO()
    if not is_photo:
        picture.save(encoded, "PNG")
        if encoded.tell() <= MAX_IMAGE_BYTES:
            return _attachment("image/png", encoded.getvalue())
        encoded = io.BytesIO()
    picture.convert("RGB").save(encoded, "JPEG", quality=80)  # Even pure noise fits at this quality.
    return _attachment("image/jpeg", encoded.getvalue())


def pdf(file: BinaryIO, name: str, pages: slice) -> tuple[Attachment, int]:
    """Those pages, and the number that the whole has."""
    import logging

    from pypdf import PdfReader, PdfWriter

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # Its warnings would land on the terminal.
    data = _content(file, name)
    try:
        reader = PdfReader(io.BytesIO(data))
        total = len(reader.pages)
        chosen = range(total)[pages]
        if not 0 < len(chosen) <= MAX_PDF_PAGES:
            raise ToolError(
                f"{name} has {total} pages. Read 1 to {MAX_PDF_PAGES} of them, by offset and limit."
            )
        # Written anew even when whole: that mends small damage, and lifts an empty password.
        writer, encoded = PdfWriter(), io.BytesIO()
        for number in chosen:
            writer.add_page(reader.pages[number])
        writer.write(encoded)
    except ToolError:
        raise
    except Exception:  # As for images.
        raise ToolError(f"{name} is not a valid PDF, or is encrypted. Try Bash (file, pdftotext).") from None
    if encoded.tell() > MAX_PDF_BYTES:
        raise ToolError(f"Those pages of {name} are over {MAX_PDF_BYTES:,} bytes. Read fewer, with limit.")
    return _attachment("application/pdf", encoded.getvalue(), len(chosen)), total


def _content(file: BinaryIO, name: str) -> bytes:
    if file.seek(0, io.SEEK_END) > MAX_SOURCE_BYTES:
        raise ToolError(f"{name} is over {MAX_SOURCE_BYTES:,} bytes. Make a smaller copy first.")
    file.seek(0)
    return file.read()


def _attachment(media_type: str, data: bytes, pages: int = 1) -> Attachment:
    return Attachment(media_type, base64.b64encode(data).decode(), pages)
