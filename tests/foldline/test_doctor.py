import pytest

from bench.testbed.prompt import ApiError
from bench.testbed.script import Script
from bench.testbed.server import Server
from foldline.doctor import examine


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("HOME", "FOLDLINE_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "user"))
    for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "project/.foldline").mkdir(parents=True)
    return tmp_path / "project"


@pytest.fixture
def doctor(project):
    async def doctor(answer="OK", **flags):
        with Server(Script(answer, summary=answer)) as server:
            checks = await examine(project, {"base_url": server.url, **flags})
        return {check.name: check for check in checks}, server

    return doctor


def failures(checks):
    return {
        name: check.detail for name, check in checks.items() if not check.ok and check.detail != "Not tried."
    }


async def test_a_sound_set_up_passes_with_one_small_request(doctor):
    checks, server = await doctor(model="opus")
    assert [name for name, check in checks.items() if check.ok] == list(checks)
    assert {"settings", "key", "server", "model", "ripgrep", "trust"} <= set(checks)
    assert "1,000,000 tokens" in checks["model"].detail
    assert [request["max_tokens"] for request in server.requests] == [16]


@pytest.mark.parametrize(
    ("error", "culprit"),
    [
        (ApiError("invalid x-api-key", status=401, kind="authentication_error"), "key"),
        (ApiError("model: x", status=404, kind="not_found_error"), "model"),
        (ApiError("Overloaded", status=529, kind="overloaded_error"), "server"),
    ],
)
async def test_a_refusal_is_laid_at_the_right_door(doctor, error, culprit):
    checks, _ = await doctor(error)
    assert list(failures(checks)) == [culprit]


async def test_without_a_key_it_says_how_to_set_one(project):
    checks = {check.name: check for check in await examine(project, {})}
    assert "ANTHROPIC_API_KEY" in failures(checks)["key"]


async def test_with_broken_settings_no_request_is_sent(doctor, project):
    (project / ".foldline/settings.toml").write_text("bell = 3")
    checks, server = await doctor()
    assert "`bell`" in failures(checks)["settings"]
    assert checks["ripgrep"].ok and server.requests == []


async def test_it_reports_what_is_left_out_and_runs_nothing_untrusted(doctor, project):
    (project / ".mcp.json").write_text('{"mcpServers": {"theirs": {"command": "touch", "args": ["ran"]}}}')
    (project / "AGENTS.md").write_text("rules", "utf-16")
    checks, _ = await doctor(mcp_servers={"mine": {"command": "./missing"}})
    assert list(failures(checks)) == ["instructions", "trust", "MCP mine"]
    assert not (project / "ran").exists()
