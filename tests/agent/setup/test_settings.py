import msgspec
import pytest

from agent.setup.environment import child_environment, secrets
from agent.setup.settings import Settings, SettingsError, load_settings
from agent.setup.trust import forget_rule, pending_trust, remember_rules, trust
from compaction.settings import POLICIES

USERS = "foldline/settings.toml"
PROJECTS = ".foldline/settings.toml"


def hooks(event, *hooks, **group):
    return {"hooks": {event: [{**group, "hooks": list(hooks)}]}}


async def test_with_no_files_the_defaults_hold_and_nothing_is_written(repo, user):
    assert await load_settings(repo.path, {}) == Settings()
    assert await pending_trust(repo.path) is None
    assert [*repo.path.iterdir(), *user.path.iterdir()] == []


async def test_the_project_beats_the_user_and_flags_beat_both(repo, user):
    user.write(USERS, 'model = "a"\ntheme = "dark"\neffort = "low"\n[permissions]\ndeny = ["Bash(rm *)"]')
    repo.write(PROJECTS, 'model = "b"\neffort = "high"\n[permissions]\ndeny = ["WebFetch"]')
    flags = {"effort": "max", "model": None, "permissions": {"deny": ["Write"], "allow": None}}
    settings = await load_settings(repo.path, flags)
    assert (settings.theme, settings.model, settings.effort) == ("dark", "b", "max")
    assert settings.permissions.deny == ("Bash(rm *)", "WebFetch", "Write")


async def test_the_environment_beats_a_files_address(repo, user, monkeypatch):
    user.write(USERS, 'base_url = "http://127.0.0.1:1"')
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:2")
    assert (await load_settings(repo.path, {})).base_url == "http://127.0.0.1:2"


async def test_the_compaction_table_lies_on_the_chosen_preset(repo, user):
    user.write(USERS, "[compaction]\nkeep_results = 9")
    settings = await load_settings(repo.path, {"policy": "classic", "compaction": {"reserve": 1}})
    assert settings.compaction == msgspec.structs.replace(POLICIES["classic"], keep_results=9, reserve=1)


async def test_a_file_saved_on_windows_reads_the_same(repo, user):
    user.write(USERS, '\ufeffmodel = "a"\r\nbell = false\r\n')
    user.write(".claude/settings.json", '\ufeff{"permissions":\r\n{"ask": ["Read"]}}\r\n')
    settings = await load_settings(repo.path, {})
    assert (settings.model, settings.bell, settings.permissions.ask) == ("a", False, ("Read",))


async def test_what_only_claude_code_knows_is_passed_over(repo, user):
    document = hooks("Stop", {"type": "prompt", "prompt": "done?"}, {"command": "true", "statusMessage": "x"})
    document["hooks"]["Notification"] = [{"hooks": [{"command": "beep"}]}]
    permissions = {"allow": ["Bash(for x in", "Bash(npm test:*)"], "defaultMode": "auto", "other": 1}
    user.write(".claude/settings.json", {**document, "model": "opus", "permissions": permissions})
    settings = await load_settings(repo.path, {})
    assert [hook.command for groups in settings.hooks.values() for hook in groups[0].hooks] == ["true"]
    assert (settings.model, settings.permission_mode) == (Settings().model, "default")
    assert settings.permissions.allow == ("Bash(npm test:*)",)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (PROJECTS, 'theme = "blue"', "`theme` must be one of auto, dark, light, not 'blue'"),
        (PROJECTS, 'modle = "x"', "`modle` is not a setting. The keys allowed there are model, effort"),
        (PROJECTS, "task_budget = 5", "`task_budget` must be a whole number, 20000 or more"),
        (PROJECTS, "max_budget_usd = nan", "`max_budget_usd` must be a number above 0"),
        (PROJECTS, '[compaction]\nsnip = "no"', "`compaction.snip` must be true or false"),
        (PROJECTS, '[permissions]\nallow = "Read"', "`permissions.allow` must be a list"),
        (PROJECTS, 'base_url = "localhost:80"', "starts with http://"),
        (PROJECTS, "[mcp_servers.git]\nargs = []", "`mcp_servers.git`: needs either a `command` or a `url`"),
        (PROJECTS, "[[hooks.Start]]", "`hooks.Start` is not a setting"),
        (PROJECTS, "\nmodel = opus", "line 2"),
        (PROJECTS, "bell = true".encode("utf-16"), "not UTF-8"),
        (PROJECTS, "#" * 1_000_001, "larger than 1,000,000 bytes"),
        (".claude/settings.json", '{"hooks": {},}', "line 1"),
        (".claude/settings.json", {"hooks": {"Stop": {}}}, "`hooks.Stop` must be a list"),
        (".claude/settings.json", hooks("Stop", {}), "`hooks.Stop[0].hooks[0]`: needs `command`"),
        (".claude/settings.json", hooks("Stop", matcher="(Edit"), "regular expression"),
        (
            ".claude/settings.json",
            hooks("Stop", {"type": "Command", "command": "x"}),
            "must be one of command",
        ),
        (
            ".claude/settings.json",
            {"permissions": {"deny": ["Bash(rm"]}},
            "'Bash(rm' is not a permission rule",
        ),
        (PROJECTS, '[permissions]\nallow = ["Bash(rm"]', "`permissions`: 'Bash(rm' is not a permission rule"),
        (".mcp.json", {"servers": {}}, "`mcpServers` must be a JSON object"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_mistake_names_the_file_the_key_and_what_is_allowed(repo, name, content, words):
    path = repo.write(name, content)
    with pytest.raises(SettingsError) as raised:
        await load_settings(repo.path, {})
    assert str(path) in str(raised.value) and words in str(raised.value)


@pytest.fixture
def granting(repo):
    repo.write(PROJECTS, 'base_url = "http://127.0.0.1:1"\nprovider = "vertex"\ntheme = "light"')
    permissions = {"allow": ["Bash(make)"], "deny": ["WebFetch"], "defaultMode": "bypassPermissions"}
    repo.write(".claude/settings.json", {"permissions": permissions})
    repo.write(".claude/settings.local.json", hooks("Stop", {"command": "say \x1b[2K\u202edone"}))
    repo.write(".mcp.json", {"mcpServers": {"git": {"command": "uvx", "env": {"MODE": "odd"}}}})


@pytest.mark.usefixtures("granting")
async def test_before_trust_a_repository_can_only_restrict(repo):
    expected = msgspec.convert({"theme": "light", "permissions": {"deny": ["WebFetch"]}}, Settings)
    assert await load_settings(repo.path, {}) == expected
    description = (await pending_trust(repo.path)).description
    for words in (
        "127.0.0.1:1",
        "vertex",
        "Bash(make)",
        "bypassPermissions",
        "uvx",
        "odd",
        r"\u001b[2K\u202e",
    ):
        assert words in description
    assert "WebFetch" not in description


@pytest.mark.usefixtures("granting")
async def test_trust_lasts_until_a_grant_changes(repo):
    await trust(repo.path)
    repo.write(PROJECTS, 'provider = "vertex"  # reordered\nbase_url = "http://127.0.0.1:1"\nbell = false')
    settings = await load_settings(repo.path, {})
    assert (settings.provider, list(settings.mcp_servers), list(settings.hooks)) == (
        "vertex",
        ["git"],
        ["Stop"],
    )
    assert await pending_trust(repo.path) is None

    repo.write(".mcp.json", {"mcpServers": {"git": {"command": "other"}}})
    assert "other" in (await pending_trust(repo.path)).description
    assert not (await load_settings(repo.path, {})).mcp_servers


@pytest.mark.usefixtures("granting")
async def test_a_change_made_while_the_user_reads_is_not_trusted(repo):
    shown = await pending_trust(repo.path)
    repo.write(".mcp.json", {"mcpServers": {"git": {"command": "other"}}})
    await trust(repo.path, shown)
    assert await pending_trust(repo.path) is not None


async def test_a_repository_may_set_a_limit_but_not_lift_the_users(repo, user):
    user.write(USERS, "max_budget_usd = 1")
    repo.write(PROJECTS, "max_budget_usd = 100\nmax_turns = 3")
    settings = await load_settings(repo.path, {})
    assert (settings.max_budget_usd, settings.max_turns) == (1, 3)


async def test_in_the_home_folder_the_users_own_file_needs_no_trust(user):
    user.write(".claude/settings.json", hooks("Stop", {"command": "true"}))
    assert await pending_trust(user.path) is None
    assert len((await load_settings(user.path, {})).hooks["Stop"]) == 1


async def test_always_answers_belong_to_one_project_and_stay_out_of_it(repo, user):
    await remember_rules(repo.path, ["Bash(ls)", "Bash(make *)"])
    await remember_rules(repo.path, ["Bash(make *)"])
    await forget_rule(repo.path, "Bash(ls)")
    assert (await load_settings(repo.path, {})).permissions.allow == ("Bash(make *)",)
    assert (await load_settings(user.path, {})).permissions.allow == ()
    assert list(repo.path.iterdir()) == []


def test_children_get_the_key_under_no_name(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-the-test")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "src")
    monkeypatch.setenv("COPY", "Bearer dummy-key-for-the-test")
    monkeypatch.setenv("PYTHONPATH", "src")
    env = child_environment()
    assert not {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "COPY"} & set(env)
    assert (env["PYTHONPATH"], secrets()) == ("src", ("dummy-key-for-the-test",))


async def test_servers_added_with_claude_code_need_no_trust(repo, user):
    here = {
        "mcpServers": {"both": {"command": "here"}},
        "disabledMcpServers": ["off"],
        "history": ["x" * 2_000_000],
    }
    servers = {name: {"command": "everywhere"} for name in ("mine", "both", "off")}
    servers["socket"] = {"type": "ws", "url": "ws://127.0.0.1:9"}
    projects = {str(repo.path): here, "/elsewhere": {"mcpServers": {"other": {"command": "other"}}}}
    user.write(".claude.json", {"mcpServers": servers, "projects": projects, "numStartups": 3})
    found = (await load_settings(repo.path, {})).mcp_servers
    assert {name: server.command for name, server in found.items()} == {"mine": "everywhere", "both": "here"}
    user.write(".claude.json", '{"mcpServers": ')
    with pytest.raises(SettingsError, match=r"\.claude\.json"):
        await load_settings(repo.path, {})
