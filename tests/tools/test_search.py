import os

import pytest

from tools.base import ToolError
from tools.permissions import Permissions
from tools.ripgrep import list_files

SKIPPED = "[Ignored files were skipped; include_ignored searches them.]"


@pytest.fixture
def repository(make):
    make(".gitignore", "*.log\nbuild/\n")
    for name in [
        ".git/config",
        ".github/workflows/ci.yml",
        "a.py",
        "src/b.py",
        "src/x/c.ts",
        "x.log",
        "build/d.py",
    ]:
        make(name, "marker\n")


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        (".github/workflows/*.yml", [".github/workflows/ci.yml"]),
        ("*.py", ["a.py", "src/b.py"]),
        ("./*.py", ["a.py"]),
        ("*/*.py", ["src/b.py"]),
        ("src/**/*.{py,ts}", ["src/b.py", "src/x/c.ts"]),
        ("{src/*.py,[a-c].p?}", ["a.py", "src/b.py"]),
        ("src/", ["src/b.py", "src/x/c.ts"]),
        ("**/*", [".github/workflows/ci.yml", ".gitignore", "a.py", "src/b.py", "src/x/c.ts"]),
        ("**", [".github/workflows/ci.yml", ".gitignore", "a.py", "src/b.py", "src/x/c.ts"]),
        ("*.log", ["No files found."]),
    ],
)
async def test_glob(call, repository, pattern, files):
    assert (await call("Glob", pattern=pattern)).text.split("\n") == [*files, SKIPPED]


async def test_grep_says_that_it_skipped_ignored_files_and_can_include_them(call, repository):
    search = {"pattern": "marker", "glob": "*.{py,log}", "output_mode": "files_with_matches"}
    assert (await call("Grep", **search)).text == f"a.py\nsrc/b.py\n{SKIPPED}"
    assert (await call("Grep", **search, include_ignored=True)).text == "a.py\nbuild/d.py\nsrc/b.py\nx.log"


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"pattern": "two$"}, "a.py\n2:two\nsub/b.md\n1:two"),
        ({"pattern": "TWO", "-i": True, "-B": 1, "path": "a.py"}, "a.py\n1-one\n2:two"),
        ({"pattern": "o", "output_mode": "count", "type": "py"}, "a.py:2"),
        ({"pattern": "two", "glob": "!*.py"}, "sub/b.md\n1:two"),
        ({"pattern": "one.+two", "multiline": True}, "a.py\n1:one\n2:two"),
        ({"pattern": "--x"}, "a.py\n3:--x caf\ufffd"),
        (
            {"pattern": "two", "head_limit": 1},
            "a.py\n2:two\n[1 of 2 shown. Narrow the search, or raise head_limit.]",
        ),
    ],
)
async def test_grep(call, make, options, text):
    make("a.py", b"one\r\ntwo\r\n--x caf\xe9\r\n")
    make("sub/b.md", "two\n".encode("utf-16"))
    assert (await call("Grep", **options)).text == text


async def test_a_subfolder_heeds_the_ignore_rules_above_it(call, make, repository):
    make("src/y.log", "marker")
    make("src/.gitignore", "!b.py")
    assert (await call("Glob", pattern="*/*.ts", path="src")).text == f"src/x/c.ts\n{SKIPPED}"
    assert (await call("Grep", pattern="marker", path="src", glob="*.log")).empty


async def test_finding_nothing_is_not_an_error(call):
    output = await call("Grep", pattern="absent")
    assert output.empty and not output.is_error


@pytest.mark.parametrize(
    ("tool", "options", "complaint"),
    [
        ("Grep", {"pattern": "("}, "unclosed group"),
        ("Grep", {"pattern": "a", "path": "missing"}, "No such file"),
        ("Grep", {"pattern": "a", "path": "pipe"}, "neither a file nor a folder"),
        ("Grep", {"pattern": "a", "type": "nonsense"}, "unrecognized file type"),
        ("Grep", {"pattern": "a\0"}, "null byte"),
        ("Glob", {"pattern": "[z-a]"}, "not valid"),
        ("Glob", {"pattern": "{a,b}" * 30}, "alternatives"),
        ("Glob", {"pattern": "*", "path": "missing"}, "not a folder"),
    ],
)
async def test_a_bad_search_is_explained(call, root, tool, options, complaint):
    os.mkfifo(root / "pipe")
    with pytest.raises(ToolError, match=complaint):
        await call(tool, **options)


async def test_a_flood_of_matches_is_cut_short(call, make):
    make("a.txt", "x" * 1_000_000 + "\n" + "x\n" * 1_000_000)
    text = (await call("Grep", pattern="x")).text
    assert len(text) < 2_000 and "100 of over 5,000 shown" in text


@pytest.mark.parametrize(
    "options", [{}, {"glob": "*"}, {"include_ignored": True, "-C": 2}, {"path": "link/.."}]
)
async def test_searching_a_folder_shows_no_secret_or_denied_file(call, make, root, workspace, options):
    workspace.conceals = Permissions(
        root, workspace.store, "bypassPermissions", deny=["Read(vault/**)"]
    ).conceals
    for name in [".env", "deep/server.pem", "vault/a.txt", "vault/a\nb.txt"]:
        make(name, "token=hidden\n")
    make(".env.example", "token=shown\n")
    (root / "link").symlink_to("vault")
    text = (await call("Grep", pattern="token", **options)).text
    assert "shown" in text and "hidden" not in text
    assert (await call("Grep", pattern="hidden", output_mode="files_with_matches", **options)).empty
    assert (await call("Grep", pattern="token", path="link")).empty


async def test_a_pattern_that_leaves_the_project_is_judged_where_it_leads(access, root):
    assert (await access("Glob", pattern="../other/*.py")).reads.resolve() == root.parent / "other"
    assert (await access("Grep", pattern="a", glob=f"{root.parent}/*")).reads == root.parent


async def test_listing_files_for_completion(repository, root, workspace):
    files = await list_files(root, workspace.env)
    assert files == [".github/workflows/ci.yml", ".gitignore", "a.py", "src/b.py", "src/x/c.ts"]
