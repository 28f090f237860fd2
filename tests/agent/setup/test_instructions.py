import os

import pytest

from agent.setup.instructions import MAX_FILE_CHARACTERS, MAX_TOTAL_CHARACTERS, Instructions, remember


def texts(found):
    return [instruction.text for instruction in found]


async def test_from_general_to_particular_and_the_same_text_once(repo, user):
    user.write(".claude/CLAUDE.md", "mine")
    repo.write("AGENTS.md", "the monorepo's")
    repo.write("app/AGENTS.md", "\ufeffthe\r\napp's\r\n")
    repo.write("app/CLAUDE.md", "the\napp's")
    repo.write("app/CLAUDE.local.md", "local")
    found = await Instructions(repo.path / "app").at_start()
    assert texts(found) == ["mine", "the monorepo's", "the\napp's", "local"]


async def test_imports_nest_and_loop_but_not_from_code(repo, user):
    user.write(".claude/CLAUDE.md", "@~/notes.md")
    user.write("notes.md", "notes")
    repo.write(
        "CLAUDE.md", "See @docs/a.md. Ask @~nobody or a@b.md, not `@b.md`\n```\n@b.md\n```\n@\0 @" + "x" * 999
    )
    repo.write("docs/a.md", r"@my\ style.md @../CLAUDE.md")
    repo.write("docs/my style.md", "style")
    repo.write("b.md", "not wanted")
    found = await Instructions(repo.path).at_start()
    assert [instruction.path.name for instruction in found[1:]] == [
        "notes.md",
        "CLAUDE.md",
        "a.md",
        "my style.md",
    ]


async def test_a_repository_cannot_pull_in_private_files(repo, user):
    private = user.write("private.md", "PRIVATE")
    repo.write(".env", "PRIVATE")
    repo.write(".git/config", "PRIVATE")
    os.mkfifo(repo.path / "pipe")
    (repo.path / "AGENTS.md").symlink_to(private)
    (repo.path / "innocent.md").symlink_to(".env")
    repo.write("CLAUDE.md", "@~/private.md @../user/private.md @.env @innocent.md @.git/config @pipe")
    instructions = Instructions(repo.path)
    assert [instruction.path.name for instruction in await instructions.at_start()] == ["CLAUDE.md"]
    assert "leads outside" in instructions.problems[repo.path / "AGENTS.md"]


async def test_nested_files_come_once_when_work_reaches_them(repo, user):
    repo.write("AGENTS.md", "top")
    repo.write("a/AGENTS.md", "a")
    nested = repo.write("a/b/CLAUDE.md", "b")
    repo.write("c/CLAUDE.md", "top")
    user.write("AGENTS.md", "elsewhere")
    instructions = Instructions(repo.path)
    assert texts(await instructions.at_start()) == ["top"]
    assert texts(await instructions.reached(repo.path / "a/b/new/file.py")) == ["a", "b"]
    for path in (repo.path / "a/other.py", repo.path / "c/file.py", user.path / "file.py"):
        assert await instructions.reached(path) == []
    nested.write_text("edited")
    assert texts(await Instructions(repo.path).at_start([nested])) == ["top", "edited"]


async def test_size_is_bounded_and_both_sides_are_told(repo):
    repo.write("AGENTS.md", " ".join(f"@{n}.md" for n in range(2_000)))
    for n in range(2_000):
        repo.write(f"{n}.md", str(n) * (MAX_FILE_CHARACTERS + 1 if n < 3 else 1))
    instructions = Instructions(repo.path)
    found = await instructions.at_start()
    assert sum(map(len, texts(found))) < MAX_TOTAL_CHARACTERS + 1_000
    assert found[1].text.endswith("0.md for the rest.]")
    assert "too long" in instructions.problems[repo.path / "0.md"]


async def test_a_file_in_another_encoding_is_reported_and_not_appended_to(repo):
    path = repo.write("AGENTS.md", "rules".encode("utf-16"))
    instructions = Instructions(repo.path)
    assert await instructions.at_start() == []
    assert "Save it as UTF-8" in instructions.problems[path]
    with pytest.raises(OSError, match="UTF-8"):
        await remember(repo.path, "more")


async def test_remember_adds_one_line_in_the_files_own_style(repo, user):
    path = repo.write("CLAUDE.md", "# Rules\r\n- one")
    assert await remember(repo.path, "use\nuv") == path
    assert path.read_bytes() == b"# Rules\r\n- one\r\n- use uv\r\n"
    assert (await remember(user.path, "first")).read_text() == "- first\n"


async def test_remember_follows_no_link_out_of_the_project(repo, user):
    (repo.path / "AGENTS.md").symlink_to(user.path / ".profile")
    with pytest.raises(OSError, match="outside"):
        await remember(repo.path, "line")
    assert not (user.path / ".profile").exists()


@pytest.mark.parametrize(
    "paths", ['\n  - "docs/**"\n  - "src/**/*.{ts,tsx}"', " docs/**, *.tsx", ' ["docs/**", "src/ui/"]']
)
async def test_a_rule_for_certain_paths_waits_for_one(repo, paths):
    repo.write(".claude/rules/all/style.md", "always")
    scoped = repo.write(".claude/rules/web.md", f"---\npaths:{paths}\n---\nno any")
    instructions = Instructions(repo.path)
    assert texts(await instructions.at_start()) == ["always"]
    assert await instructions.reached(repo.path / "src/a.py") == []
    assert [found.path for found in await instructions.reached(repo.path / "src/ui/a.tsx")] == [scoped]
    assert await instructions.reached(repo.path / "docs/b.md") == []
