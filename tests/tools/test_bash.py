import asyncio
import re
import subprocess
import time
from pathlib import Path

import pytest

from tools import capture, process
from tools.base import Output, ToolError
from tools.limits import spill


async def ends(pid):
    for _ in range(200):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid).strip()], capture_output=True, text=True)
        if state.stdout.strip()[:1] in ("", "Z"):
            return True
        await asyncio.sleep(0.02)
    return False


async def test_both_streams_come_in_order_with_the_exit_code(call):
    output = await call("Bash", command="echo a; echo b >&2; echo $# c; exit 3")
    assert (output.text, output.is_error) == ("a\nb\n0 c\nExit code 3", True)
    assert output.brief.startswith("exit 3 · ")


async def test_helpers_that_have_ended_are_not_taken_for_a_job(call, workspace):
    await call("Bash", command="diff <(echo a) <(echo a); yes | head -1; (true &); sleep 0.05")
    assert workspace.jobs.running() == []


async def test_a_syntax_error_is_shown(call):
    assert "syntax error" in (await call("Bash", command="echo (")).text


async def test_input_is_at_its_end_and_there_is_no_terminal(call):
    output = await call("Bash", command="cat; read x; echo $?; echo x 2>/dev/null >/dev/tty || echo none")
    assert output.text == "1\nnone"


async def test_the_folder_persists_and_its_loss_runs_nothing_elsewhere(call, root, workspace):
    output = await call("Bash", command="mkdir 'a b'; cd 'a b'; exit 1")
    assert output.cwd == str(workspace.cwd) == str(root / "a b")
    assert (await call("Bash", command="pwd")).text == str(root / "a b")
    (root / "a b").rmdir()
    output = await call("Bash", command="touch m")
    assert (output.is_error, output.cwd, list(root.iterdir())) == (True, str(root), [])


@pytest.mark.parametrize("lead", ["", "trap '' TERM; "])
async def test_a_timeout_ends_children_that_hold_the_pipe(call, lead):
    output = await call("Bash", command=f"{lead}sleep 300 & echo $!; sleep 300", timeout=1000)
    pid, note = output.text.split("\n")
    assert output.is_error and "Timed out" in note
    assert await ends(pid)


async def test_a_child_left_behind_does_not_delay_the_result_and_ends_with_us(call, workspace):
    output = await call("Bash", command="sleep 300 & echo $!")
    assert workspace.jobs.running() == ["job 1: sleep 300 & echo $!"]
    await workspace.close()
    assert await ends(output.text.split()[0])
    assert workspace.jobs.running() == []


async def test_output_streams_and_cancelling_ends_the_group(call):
    seen = asyncio.Queue()
    task = asyncio.create_task(call("Bash", progress=seen.put_nowait, command="sleep 300 & echo $!; wait"))
    pid = await seen.get()
    task.cancel()
    await asyncio.wait([task])
    assert await ends(pid)


async def test_a_background_job_is_polled_and_stopped(call, make, workspace):
    await call("Bash", command="echo a; until [ -e go ]; do sleep 0.01; done; echo b", run_in_background=True)
    while (text := (await call("BashOutput", job=1, wait=10)).text) == "Job 1: running":
        pass
    assert text == "a\nJob 1: running"
    make("go")
    assert (await call("BashOutput", job="1", wait=10_000)).text == "b\nJob 1: exit 0"
    await call("Bash", command="sleep 300", run_in_background=True)
    assert (await call("BashOutput", job=2, stop=True)).text == "Job 2: stopped"
    with pytest.raises(ToolError, match=r"no job 3.*Running: none"):
        await call("BashOutput", job=3)


async def test_output_at_the_limit_is_whole(call):
    assert (await call("Bash", command="head -c 30000 /dev/zero | tr '\\0' x")).text == "x" * 30_000


async def test_emoji_and_invalid_bytes_across_the_preview_edge_stay_valid(call, make):
    make("data", b"x" * 999 + ("😀".encode() + b"\xff\xed\xa0\x80") * 50_000 + b"\xf0\x9f")
    output = await call("Bash", command="cat data")
    assert "x😀\n[…]\n".encode() in output.text.encode()
    assert Path(output.spilled).read_text().count("😀") == 50_000


async def test_a_huge_single_line_is_saved_whole_and_read_in_slices(call):
    output = await call("Bash", command="head -c 24000000 /dev/zero | tr '\\0' x; printf END")
    assert len(output.text) < 2_500 and output.text.endswith("xEND\n</persisted-output>")
    first = await call("Read", file_path=output.spilled)
    assert first.text.endswith("Continue with offset=1 column=50001.]")
    assert (await call("Read", file_path=output.spilled, column=24_000_000)).text == "1\txEND"


async def test_endless_output_is_bounded_and_its_end_is_kept(call, monkeypatch):
    monkeypatch.setattr(capture, "MAX_SAVED_CHARACTERS", 200_000)
    output = await call("Bash", command="yes | head -c 20000000; echo END")
    saved = Path(output.spilled).read_text()
    assert len(saved) < 310_000 and saved.endswith("END\n")
    assert "[19,700,004 characters not kept]" in saved
    assert "END" in output.text


async def test_a_secret_split_between_chunks_is_redacted(call, workspace):
    workspace.secrets, seen = ("sk-dummy",), []
    command = "printf sk-d; sleep 0.1; echo ummy; seq 20000; printf sk-"
    output = await call("Bash", progress=seen.append, command=command)
    saved = Path(output.spilled).read_text()
    assert saved.startswith("[redacted]\n1\n") and saved.endswith("\nsk-")
    assert "sk-d" not in output.text + "".join(seen)


async def test_spilling_is_private_redacted_and_scaled_to_the_window(workspace):
    workspace.secrets, workspace.max_characters = ("sk-dummy",), 800
    output = await spill(Output("sk-dummy \ud99c" + "x" * 5_000, brief="kept", is_error=True), workspace)
    path = Path(output.spilled)
    assert path.read_text() == "[redacted] \ufffd" + "x" * 5_000
    assert (path.stat().st_mode & 0o777, output.brief, output.is_error) == (0o600, "kept", True)
    assert output.text.startswith("<persisted-output>") and len(output.text) < 800


async def test_output_that_cannot_be_saved_still_shows_its_ends(call, make, workspace):
    workspace.store = make("a file") / "store"
    output = await call("Bash", command="seq 100000")
    assert re.match(r"588,895 characters, which could not be saved.*\n100000$", output.text, re.DOTALL)
    assert not output.spilled


@pytest.mark.parametrize("command", [" ", "a\0b", "x" * 200_000], ids=["blank", "NUL", "long"])
async def test_an_impossible_command_is_refused_before_asking(access, command):
    with pytest.raises(ToolError, match="The command is"):
        await access("Bash", command=command)


async def test_run_feeds_input_and_keeps_the_streams_apart(workspace):
    finished = await process.run(
        "wc -c; echo e >&2; exit 2", workspace.root, workspace.env, b"x" * 500_000, 10
    )
    assert (finished.code, finished.stdout.strip(), finished.stderr) == (2, "500000", "e\n")
    assert (await process.run("sleep 300", workspace.root, workspace.env, b"x" * 500_000, 0.05)).timed_out


async def test_cancelling_a_command_as_it_starts_does_not_wait_for_it(call):
    for turns in range(1, 8):
        running = asyncio.ensure_future(call("Bash", command="sleep 300; true"))
        for _ in range(turns):
            await asyncio.sleep(0)
        time.sleep(0.02)  # The shell starts its child while the event loop has yet to connect the pipes.
        running.cancel()
        assert (await asyncio.wait([running], timeout=10))[0] == {running}
