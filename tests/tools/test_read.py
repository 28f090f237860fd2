import base64
import io
import os
import random
import re
import tracemalloc

import pytest
from PIL import Image
from pypdf import PdfReader, PdfWriter

from tools import media, read
from tools.base import ToolError
from tools.files import stamp_of


async def test_lines_are_numbered_and_the_file_is_stamped(call, make, workspace):
    path = make("a.txt", "one\n\nthree\n")
    output = await call("Read", file_path="a.txt")
    assert (output.text, output.brief) == ("1\tone\n\t\n\tthree", "3 lines")
    assert workspace.stamps == {str(path): output.file.stamp} == {str(path): await stamp_of(path)}


async def test_reading_again_gives_the_content_again(call, make):
    make("a.txt", "one\n")
    assert [(await call("Read", file_path="a.txt")).text for _ in range(2)] == ["1\tone"] * 2


async def test_a_range_within_the_limit_comes_back_whole_and_bare(call, make):
    make("a.txt", "".join(f"{number:060}\n" for number in range(1, 3001)))
    lines = (await call("Read", file_path="a.txt", offset="1001", limit=750, column=None)).text.split("\n")
    assert lines == [f"{n if n % 10 == 0 or n == 1001 else ''}\t{n:060}" for n in range(1001, 1751)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
async def test_marks_and_endings_do_not_show(call, make, encoding, ending):
    make("a.txt", f"café{ending}😀\fx{ending}".encode(encoding))
    assert (await call("Read", file_path="a.txt")).text == "1\tcafé\n\t😀\fx"


async def test_following_the_paging_advice_gives_every_character_once(call, make, workspace, monkeypatch):
    monkeypatch.setattr(read, "CHUNK_CHARACTERS", 7)
    workspace.max_characters = 10
    chance = random.Random(1)
    for _ in range(150):
        lines = [
            "".join(chance.choices("ab😀", k=chance.choice([0, 1, 6, 9, 10, 11, 20, 33]))) for _ in range(5)
        ]
        make("a.txt", "\n".join(lines) + (chance.choice(["", "\n"]) if lines[-1] else "\n"))
        seen, place = [""] * len(lines), {"offset": 1}
        while place:
            text = (await call("Read", file_path="a.txt", **place)).text
            pieces = re.findall(r"^(\d*)\t(.*)$", text, re.MULTILINE)
            for index, (_, piece) in enumerate(pieces, int(pieces[0][0]) - 1):
                seen[index] += piece
            place = dict(re.findall(r"(offset|column)=(\d+)", text))
        assert seen == lines


async def test_the_end_of_a_huge_log_is_read_in_little_memory(call, make):
    make("big.log", b"a line of the log\n" * 2_000_000 + b"the end\n")
    tracemalloc.start()
    output = await call("Read", file_path="big.log", offset=2_000_001)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert output.text == "2000001\tthe end"
    assert peak < 5_000_000
    with pytest.raises(ToolError, match="too large to edit"):
        await call("Edit", file_path="big.log", old_string="the end", new_string="")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"file_path": "missing"}, "No such file.*Glob"),
        ({"file_path": "."}, "is a folder"),
        ({"file_path": "pipe"}, "pipe, socket or device"),
        ({"file_path": "/dev/zero"}, "pipe, socket or device"),
        ({"file_path": "loop"}, "symbolic links"),
        ({"file_path": "odd"}, "caf\ufffd is not valid UTF-8"),
        ({"file_path": "binary"}, "is binary"),
        ({"file_path": "a\0b"}, "NUL"),
        ({"file_path": "x" * 5000}, "too long"),
        ({"file_path": "two", "offset": 3}, "has 2 lines"),
        ({"file_path": "two", "column": 9}, "past the end of line 1"),
        ({"file_path": "two", "limit": -1}, "Invalid arguments"),
        ({"file_path": "fake.png"}, "not a valid image"),
        ({"file_path": "cut.png"}, "not a valid image"),
        ({"file_path": "fake.pdf"}, "not a valid PDF"),
    ],
)
async def test_what_cannot_be_read_is_explained(call, make, root, arguments, complaint):
    os.mkfifo(root / "pipe")
    (root / "loop").symlink_to("loop")
    (root / "odd").symlink_to(os.fsdecode(b"caf\xe9"))
    make("binary", b"\x7fELF\0\0")
    make("two", "a\nb\n")
    make("fake.png", "<html>404</html>")
    make("fake.pdf", "<html>404</html>")
    make("cut.png", picture((50, 50), "PNG")[:2000])
    with pytest.raises(ToolError, match=complaint):
        await call("Read", **arguments)


def picture(size, form):
    encoded = io.BytesIO()
    Image.frombytes("RGB", size, random.Random(1).randbytes(size[0] * size[1] * 3)).save(encoded, form)
    return encoded.getvalue()


async def test_an_image_is_typed_by_its_content(call, make):
    data = picture((20, 20), "JPEG")
    make("a.png", data)
    (attachment,) = (await call("Read", file_path="a.png")).media
    assert (attachment.media_type, base64.b64decode(attachment.data)) == ("image/jpeg", data)


@pytest.mark.parametrize("size", [(9000, 30), (2000, 2000)])
async def test_a_large_image_is_fitted_to_the_limits(make, size):
    data = base64.b64decode((await media.load_media(make("a.bmp", picture(size, "BMP")))).data)
    assert max(Image.open(io.BytesIO(data)).size) == media.MAX_IMAGE_SIDE
    assert len(data) <= media.MAX_IMAGE_BYTES


async def test_an_image_of_too_many_pixels_is_refused_undecoded():
    encoded = io.BytesIO()
    Image.new("1", (10_000, 10_000)).save(encoded, "PNG")
    with pytest.raises(ToolError, match="pixels"):
        await media.check_media(encoded.getvalue())


async def test_a_pdf_is_paged(call, root):
    writer = PdfWriter()
    for width in range(1, 121):
        writer.add_blank_page(width, 100)
    writer.write(root / "a.pdf")
    output = await call("Read", file_path="a.pdf", offset=5, limit=2)
    pages = PdfReader(io.BytesIO(base64.b64decode(output.media[0].data))).pages
    assert [page.mediabox.width for page in pages] == [5, 6]
    assert output.text == "Pages 5-6 of 120. Continue with offset=7."
    with pytest.raises(ToolError, match="120 pages"):
        await media.load_media(root / "a.pdf")
