import pytest

from agent.setup.skills import MAX_LISTING_CHARACTERS, Skills, SkillTool
from tools.base import Context, ToolError
from tools.workspace import Workspace


@pytest.fixture
def discover(repo):
    async def discover():
        skills = Skills(repo.path)
        await skills.discover()
        return skills

    return discover


async def load(skills, repo, **arguments):
    tool = SkillTool(skills)
    return await tool.run(tool.parse(arguments), Context(Workspace(repo.path, repo.path, repo.path, {})))


async def test_only_names_and_descriptions_are_listed(repo, user, discover):
    user.write(".claude/skills/review/SKILL.md", "---\ndescription: Mine\n---\nBODY")
    repo.write(".claude/skills/review/SKILL.md", "---\ndescription: Theirs\n---\nBODY")
    repo.write(".agents/skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Forms\n---\nBODY")
    repo.write(".claude/commands/git/tidy.md", "# Tidy the history\nBODY")
    skills = await discover()
    assert skills.listing() == "- git:tidy: Tidy the history\n- pdf: Forms\n- review: Mine"


@pytest.mark.parametrize(
    "field",
    [
        "Use when: fixing #1",
        '"Use when: fixing #1"  # a comment',
        ">-\n  Use when:\n  fixing #1",
        "|\n  Use when:\n\n  fixing #1\n# a comment",
        "\n  Use when:\n  fixing #1",
    ],
)
async def test_frontmatter_as_people_write_it(repo, discover, field):
    others = "argument-hint: [pr] [title]\nmetadata:\n  description: no"
    text = f"\ufeff--- \ndescription: {field}\n{others}\n---\nBody"
    repo.write(".claude/commands/fix.md", text.replace("\n", "\r\n"))
    skills = await discover()
    assert (skills.all[0].description, skills.all[0].argument_hint) == ("Use when: fixing #1", "[pr] [title]")
    assert await skills.expand("fix", "") == "Body"


@pytest.mark.parametrize(
    ("body", "arguments", "expected"),
    [
        ("Fix $ARGUMENTS.", r"$1 \1 it's", r"Fix $1 \1 it's."),
        ("$2 then $1", 'a "b c"', "b c then a"),
        ("$0, $1 and $ARGUMENTS[2]", "a b c", "a, b and c"),
        ("It costs $1.50, $100 or $5.", "a", "It costs $1.50, $100 or $5.\n\nARGUMENTS: a"),
    ],
)
async def test_arguments_are_filled_in_as_text(repo, discover, body, arguments, expected):
    repo.write(".claude/commands/go.md", body)
    assert await (await discover()).expand("go", arguments) == expected


async def test_loading_says_where_the_files_are_and_runs_nothing(repo, discover):
    skills = await discover()
    path = repo.write(".claude/skills/new/SKILL.md", "Use ${CLAUDE_SKILL_DIR}/run.sh\nState: !`touch ran`")
    text = (await load(skills, repo, skill="/new")).text
    assert f"Use {path.parent}/run.sh" in text and "have not been run" in text
    assert not (repo.path / "ran").exists()
    path.unlink()
    assert await skills.expand("new", "") is None


async def test_a_skill_kept_for_the_user_is_closed_to_the_model(repo, discover):
    repo.write(".claude/commands/deploy.md", "---\ndisable-model-invocation: true\n---\nShip it")
    skills = await discover()
    assert (skills.listing(), await skills.expand("deploy", "")) == ("", "Ship it")
    with pytest.raises(ToolError, match="Only the user"):
        await load(skills, repo, skill="deploy")
    with pytest.raises(ToolError, match="Available: none"):
        await load(skills, repo, skill="other")


async def test_a_repositorys_links_reach_nothing_outside_it(repo, user, discover):
    outside = user.write("private/SKILL.md", "PRIVATE").parent
    (repo.path / ".claude/skills").mkdir(parents=True)
    (repo.path / ".claude/skills/linked").symlink_to(outside)
    (repo.path / ".claude/commands").symlink_to(outside)
    skills = await discover()
    assert (skills.all, len(skills.problems)) == ([], 1)


async def test_a_long_listing_shortens_descriptions_and_keeps_names(repo, discover):
    for n in range(100):
        repo.write(f".claude/commands/c{n}.md", "word " * 500)
    listing = (await discover()).listing()
    assert len(listing) <= MAX_LISTING_CHARACTERS and len(listing.splitlines()) == 100
