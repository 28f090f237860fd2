import codecs
import os
import random
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tools import backups
from tools.base import ToolError
from tools.diffs import unified
from tools.document import Document
from tools.files import replace_content, stamp_of


@pytest.fixture
def edit(call, make):
    async def edit(content, old, new, **more):
        path = make("a.txt", content)
        await call("Read", file_path="a.txt", limit=1)
        await call("Edit", file_path="a.txt", old_string=old, new_string=new, **more)
        return path.read_bytes()

    return edit


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"\xef\xbb\xbfa\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb\nc\r\nd", "b", "B", b"a\r\nB\nc\r\nd"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "A\nb\nc\nD\n", b"A\r\nb\nc\r\nD\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc\n", "A\nB\nC\n", b"A\r\nB\nC\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "b\r\na", b"b\r\na\r\n"),
        (b"a\rb\r", "a\n", "a\nx\n", b"a\rx\rb\r"),
        (b"caf\xe9\nx = 1\n", "1", "2", b"caf\xe9\nx = 2\n"),
        (b"caf\xe9\nx = 1\n", "caf\ufffd\nx = 1", "caf\ufffd\nx = 2", b"caf\xe9\nx = 2\n"),
        (
            b"\xfe\xff" + "é\r\nb".encode("utf-16-be"),
            "b",
            "😀\n",
            b"\xfe\xff" + "é\r\n😀\r\n".encode("utf-16-be"),
        ),
        (b"a\n", "a", "\\1 \ud99c", "\\1 \ufffd\n".encode()),
        (b"", "", "a\n", b"a\n"),
    ],
)
async def test_only_the_bytes_asked_for_change(edit, before, old, new, after):
    assert await edit(before, old, new) == after


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    st.text("ab\n", max_size=12),
    st.text("ab\n", min_size=1, max_size=4),
    st.text("ac\n", max_size=5),
    st.data(),
)
def test_any_saved_form_edits_like_the_clean_one(text, old, new, data):
    mark, encoding = data.draw(st.sampled_from([(b"", "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]))
    ending = data.draw(st.sampled_from(["\n", "\r\n", "\r"]))
    text = f"first\n{text}{old}"

    def saved(text):
        return mark + text.replace("\n", ending).encode(encoding)

    assert Document(saved(text)).replaced([text.find(old)], old, new) == saved(text.replace(old, new, 1))


@pytest.mark.parametrize(
    ("before", "old", "new", "complaint"),
    [
        (b"a\nb\na\n", "a", "x", r"more than once \(lines 1, 3\)"),
        (b"aaa", "aa", "x", "more than once"),
        (b"x\n\tdef f():\n", "    def f():", "", "at line 2"),
        (b"a", "a", "a", "the same"),
        (b"a", "", "b", "is empty"),
        (b"caf\xe9 = 1\n", "1", "é", "not UTF-8"),
        (b"caf\xe9 = 1\n", "caf\ufffd = 1", "caf\ufffd = 2", "not UTF-8"),
        (b"\xff\xfea\0b", "a", "b", "not valid utf-16"),
    ],
)
async def test_a_refused_edit_says_why_and_changes_nothing(edit, root, before, old, new, complaint):
    with pytest.raises(ToolError, match=complaint):
        await edit(before, old, new)
    assert (root / "a.txt").read_bytes() == before


async def test_replace_all(edit):
    assert await edit(b"a\r\na\nb", "a", "x\ny", replace_all=True) == b"x\r\ny\r\nx\ny\nb"


async def test_a_file_must_be_known_as_it_is_now(call, access, make, workspace):
    path, change = make("a.txt", "a\n"), {"file_path": "a.txt", "old_string": "a", "new_string": "b"}
    with pytest.raises(ToolError, match="not read it"):
        await access("Edit", **change)
    with pytest.raises(ToolError, match="not read it"):
        await call("Write", file_path="a.txt", content="")
    touched = (await call("Read", file_path="a.txt")).file
    workspace.stamps = {touched.path: touched.stamp}  # As after a resume.
    os.utime(path, (0, 0))
    assert (await access("Edit", **change)).preview == "--- a.txt\n+++ a.txt\n@@ -1,1 +1,1 @@\n-a\n+b\n"
    path.write_text("a!\n")  # While the dialog is open.
    with pytest.raises(ToolError, match="changed since you read it"):
        await call("Edit", **change)
    assert path.read_text() == "a!\n"


async def test_a_change_at_the_last_moment_is_not_overwritten(make, root):
    path = make("a.txt", "theirs")
    with pytest.raises(ToolError, match="changed since"):
        await replace_content(path, b"ours", expected="another stamp")
    assert [(entry.name, entry.read_text()) for entry in root.iterdir()] == [("a.txt", "theirs")]


async def test_modes_and_links_survive(call, make, root):
    target = make("target.sh", "a\n")
    target.chmod(0o751)
    (root / "soft").symlink_to("target.sh")
    await call("Read", file_path="soft")
    await call("Edit", file_path="soft", old_string="a", new_string="long")
    (root / "hard").hardlink_to(target)
    await call("Edit", file_path="target.sh", old_string="long", new_string="c")
    assert (root / "soft").is_symlink()
    assert (root / "hard").read_text() == "c\n"
    assert stat.S_IMODE(target.stat().st_mode) == 0o751


async def test_write_creates_folders_and_keeps_an_existing_form(call, make, root):
    output = await call("Write", file_path="new/deep/a.txt", content="a\r\nb\n")
    assert (output.text, output.brief, output.file.before) == ("Created.", "+2 −0", "")
    assert (root / "new/deep/a.txt").read_bytes() == b"a\r\nb\n"
    path = make("b.txt", b"\xef\xbb\xbfold\r\n")
    await call("Read", file_path="b.txt")
    await call("Write", file_path="b.txt", content="x\ny\n")
    assert path.read_bytes() == b"\xef\xbb\xbfx\r\ny\r\n"


async def test_write_that_asks_for_crlf_gets_it(call, make):
    path = make("run.bat", "a\n")
    await call("Read", file_path="run.bat")
    await call("Write", file_path="run.bat", content="a\r\n")
    assert path.read_bytes() == b"a\r\n"


async def test_every_earlier_state_can_be_restored_from_a_private_store(call, root, workspace):
    path = root / "a.txt"
    first = (await call("Write", file_path="a.txt", content="one")).file
    second = (await call("Write", file_path="a.txt", content="two")).file
    await backups.restore(workspace, path, second.before)
    assert (path.read_text(), await stamp_of(path)) == ("one", first.stamp)
    await backups.restore(workspace, path, first.before)
    assert await stamp_of(path) == ""
    await backups.restore(workspace, path, second.stamp)
    assert path.read_text() == "two"
    with pytest.raises(ToolError, match="backup is missing"):
        await backups.restore(workspace, path, "0" * 24)
    assert {entry.stat().st_mode & 0o777 for entry in workspace.store.parent.rglob("*")} == {0o700, 0o600}


@pytest.mark.parametrize("size", [0, 30, 5000])
async def test_git_can_apply_the_diff(call, make, size):
    chance = random.Random(size)
    old = [f"{chance.randrange(50)}\n" for _ in range(size)]
    new = [line if chance.random() < 0.9 else "changed\n" for line in old] + ["no newline"]
    path = make("a.txt", "".join(old))
    make("change.diff", unified("a.txt", "".join(old), "".join(new)).text)
    output = await call("Bash", command="git apply -p0 change.diff")
    assert (output.text, path.read_text()) == ("(no output)", "".join(new))
