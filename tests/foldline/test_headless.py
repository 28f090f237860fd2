import json

import pytest

from bench.testbed import ApiError, Reply, call, say
from tests.arranging import SAMPLE_SERVER, long_answer, results, tool_names, write
from tests.driver import extends, sent

pytestmark = pytest.mark.usefixtures("server")


def test_text_is_the_answer_alone_and_cannot_drive_the_terminal(foldline, script):
    script.add([say("Looking."), call("Glob", pattern="*")], "Found \x1b[2J it.")
    assert foldline("look", "-p", "--model", "sonnet") == (0, "Found ␛[2J it.\n", "")
    assert "sonnet" in script.requests[0]["model"]


def test_piped_input_follows_the_prompt_however_it_was_saved(foldline, script):
    assert foldline("-p", "explain", stdin="\ufeffone\r\ntwo\r\n".encode()).code == 0
    assert script.requests[0]["messages"][0]["content"][-1]["text"] == "explain\n\none\ntwo"


def test_json_reports_the_cost_and_what_was_refused(foldline, script, server, root):
    script.add(call("Bash", command="touch m"), call("Bash", command="echo a, b"), "I could not.")
    ran = foldline("--output-format", "json", "--allowedTools", "Read,Bash(echo a, b)", "-p", "go")
    outcome = json.loads(ran.out)
    assert (ran.code, outcome["subtype"], outcome["result"], outcome["num_turns"]) == (
        0,
        "success",
        "I could not.",
        3,
    )
    assert outcome["permission_denials"] == [{"tool_name": "Bash", "subject": "touch m"}]
    billed = sum(sum(exchange.dollars.values()) for exchange in server.exchanges)
    assert outcome["total_cost_usd"] == pytest.approx(billed, abs=1e-5)
    assert "nobody can be asked" in results(script.requests[1])[0] and not (root / "m").exists()
    assert results(script.requests[2]) == ["a, b"]


def test_a_conversation_goes_on_is_forked_and_is_compacted(foldline, script):
    script.add(long_answer())
    id = json.loads(foldline("-p", "one", "--output-format", "json").out)["session_id"]
    foldline("-c", "-p", "two")
    foldline("-p", "aside", "--resume", id[:8], "--fork-session")
    assert extends(script.requests[1], script.requests[0]) and extends(script.requests[2], script.requests[1])
    ran = foldline("-p", "-r", id, "/compact keep the schema", "--output-format", "stream-json")
    lines = [json.loads(line) for line in ran.out.splitlines()]
    assert [line["type"] for line in lines] == ["init", "spend", "compact_boundary", "result"]
    assert lines[2]["tokens_after"] < lines[2]["tokens_before"]
    assert "keep the schema" in sent(script.summary_requests[0]) and "aside" not in sent(
        script.summary_requests[0]
    )
    assert len(foldline("conversations").out.splitlines()) == 2


def test_a_skill_takes_arguments(foldline, script, root):
    write(root, ".claude/skills/fix/SKILL.md", "Reproduce bug $ARGUMENTS first.")
    assert foldline("-p", "/fix 12").code == 0
    assert "Reproduce bug 12 first." in sent(script.requests[0])


@pytest.mark.parametrize(
    ("step", "flags", "code", "subtype"),
    [
        (ApiError("invalid x-api-key", 401, "authentication_error"), [], 1, "error"),
        (call("Glob", pattern="*"), ["--max-turns", "1"], 3, "max_turns"),
        (call("Glob", pattern="*"), ["--max-budget-usd", "0.0001"], 3, "max_budget"),
        (Reply([say("No.")], stop_reason="refusal"), [], 5, "refusal"),
    ],
)
def test_each_way_of_ending_has_its_exit_code(foldline, script, step, flags, code, subtype):
    script.add(*[step] * 3)
    ran = foldline("-p", "go", "--output-format", "json", *flags)
    outcome = json.loads(ran.out)
    assert (ran.code, outcome["subtype"], outcome["is_error"]) == (code, subtype, True)
    assert outcome["result"] in ran.err


def test_a_prompt_that_can_never_fit_says_so(foldline, server):
    server.window = 8_192
    ran = foldline("-p", "--context-window", "8192", stdin=b"many words " * 10_000)
    assert (ran.code, ran.out) == (4, "") and "your message" in ran.err


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        ([], b" \n", "no prompt"),
        (["go"], "text".encode("utf-16"), "not UTF-8"),
        (["go"], None, "over 10,000,000 bytes"),
        (["go", "--tools", "Read,Shell"], b"", "'Shell'"),
        (["go", "--allowedTools", "Bash(git"], b"", "not a permission rule"),
        (["go", "--max-turns", "0"], b"", "1 or more"),
        (["go", "--continue"], b"", "no conversation to continue"),
        (["go", "--resume"], b"", "needs an id"),
        (["go", "--resume", "../x"], b"", "no conversation"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_sent(foldline, server, arguments, stdin, cause):
    ran = foldline("-p", *arguments, stdin=stdin if stdin is not None else b"x" * 10_000_001)
    assert (ran.code, ran.out, server.requests) == (2, "", []) and cause in ran.err


def test_with_no_key_it_says_once_what_to_do(foldline, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    ran = foldline("-p", "go")
    assert ran.code == 1 and ran.err.count("No API key") == 1


def test_a_folders_hooks_run_only_once_it_is_trusted(foldline, root):
    write(root, ".claude/settings.json", {"hooks": {"Stop": [{"hooks": [{"command": "touch ran"}]}]}})
    declined = foldline("trust", stdin=b"n\n")
    assert declined.code == 1 and 'on Stop, run "touch ran"' in declined.out
    assert foldline("trust").code == 1
    assert "foldline trust" in foldline("-p", "go").err and not (root / "ran").exists()
    assert foldline("trust", "--yes").code == 0 and "Nothing" in foldline("trust").out
    assert foldline("-p", "go").err == "" and (root / "ran").exists()


def test_a_known_server_is_not_started_unless_it_is_called(foldline, script, isolated, root):
    counted = {"command": "sh", "args": ["-c", 'echo >> starts; exec "$@"', "sh", SAMPLE_SERVER["command"]]}
    counted["args"] += SAMPLE_SERVER["args"]
    write(isolated, ".claude.json", {"mcpServers": {"sample": counted}})
    script.add(call("mcp__sample__echo", text="hello"))
    foldline("-p", "first", "--allowedTools", "mcp__sample")
    foldline("-p", "second")
    assert results(script.requests[1]) == ["hello"] and "mcp__sample__echo" in tool_names(script.requests[2])
    assert (root / "starts").read_text() == "\n"
