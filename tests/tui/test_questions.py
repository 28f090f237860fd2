import json

from bench.testbed import Reply, call


def touch(name):
    return call("Bash", command=f"touch {name}")


async def test_once_always_and_no_with_a_reason(foldline, root, script):
    script.add(touch("a"), touch("b"), touch("c"), touch("c"), "Finished.")
    async with foldline() as user:
        await user.send("go")
        await user.is_asked("touch a")
        await user.press("enter")

        await user.is_asked("│ touch b")
        await user.press("right", "right", "right", "enter")
        await user.sees("What should it do instead?")
        await user.send("call it c")

        await user.is_asked("│ touch c")
        await user.send("a")
        await user.sees("Finished.")
    assert [(root / name).exists() for name in "abc"] == [True, False, True]
    assert "call it c" in json.dumps(script.requests[2]["messages"][-1])


async def test_typing_in_flight_stays_in_the_prompt(foldline, root, script, gate):
    script.add(Reply([touch("a")], hold=gate.wait), "Finished.")
    async with foldline() as user:
        await user.send("go")
        await user.type("ye")
        gate.set()
        await user.sees("tab to answer")
        await user.send("s")  # Begun before the question, so it is a message and no answer.
        await user.sees("1 queued")
        await user.press(*"y1 and", "left", "right")
        await user.has_draft("y1 and")
        assert not (root / "a").exists()

        await user.pilot.pause(0.05)
        await user.press("tab", "enter")
        await user.sees("Finished.")
        assert (root / "a").exists()
        assert user.draft == "y1 and"


async def test_enter_does_not_answer_a_question_that_has_only_just_appeared(
    foldline, root, script, monkeypatch
):
    monkeypatch.setattr("tui.questions.panel.SETTLE_SECONDS", 1_000)
    script.add(touch("a"))
    async with foldline() as user:
        await user.send("go")
        await user.sees("No, and say why")
        await user.press("enter", "enter", "escape")
        await user.stops_seeing("No, and say why")
        await user.idle()
    assert not (root / "a").exists()


async def test_a_question_behind_a_dialog_waits_until_it_has_been_seen(foldline, root, script, gate):
    script.add(Reply([touch("a")], hold=gate.wait))
    async with foldline() as user:
        await user.send("go")
        await user.send("/theme")
        await user.sees("Type to filter")
        gate.set()
        await user.sees("No, and say why")
        await user.pilot.pause(0.1)
        assert "enter confirm" not in user.screen
        await user.press("enter")
        await user.is_asked("touch a")
    assert not (root / "a").exists()


async def test_a_reason_outlives_a_question_that_lapses(foldline, script):
    script.add(touch("a"))
    async with foldline() as user:
        await user.send("go")
        await user.is_asked("touch a")
        await user.press("right", "right", "right", "enter")
        await user.type("because")
        user.agent.interrupt()
        await user.has_draft("because")
        await user.type("!")
        await user.has_draft("because!")


async def test_the_whole_command_is_shown_as_text(foldline, script):
    command = "touch '[/bold]\x1b[2J\u202e'" + "\n" * 12 + "touch " + "x" * 150 + "END"
    script.add(call("Bash", command=command))
    async with foldline() as user:
        await user.send("go")
        await user.is_asked("touch '[/bold]␛[2J<U+202E>'", "more below")
        await user.press("pagedown", "pagedown")
        await user.sees("xEND")
        await user.stops_seeing("more below")


async def test_an_edit_shows_its_diff(foldline, root, script):
    (root / "greet.py").write_text("def greet():\n    return 'hi'\n")
    edit = call("Edit", file_path="greet.py", old_string="'hi'", new_string="'hello'")
    script.add(call("Read", file_path="greet.py"), edit, "Finished.")
    async with foldline(banner="A scripted model") as user:
        await user.send("say hello")
        await user.is_asked("+    return 'hello'")
        await user.matches("edit_question")
        await user.pilot.click("QuestionPanel _Choices", offset=(2, 0))
        await user.sees("Finished.")
    assert "hello" in (root / "greet.py").read_text()


async def test_sub_tasks_ask_in_turn(foldline, root, script):
    tasks = [call("Task", description=f"make {name}", prompt="Make a file.") for name in "ab"]
    script.add(tasks, touch("a"), touch("b"), "Made.", "Made.", "Finished.")
    async with foldline() as user:
        await user.send("go")
        await user.is_asked("1 of 2 · make")
        await user.press("enter")
        await user.stops_seeing("1 of 2")
        await user.is_asked()
        await user.press("enter")
        await user.sees("Finished.")
    assert (root / "a").exists() and (root / "b").exists()


async def test_approving_a_plan_leaves_plan_mode(foldline, script):
    script.add(call("ExitPlanMode", plan="# Plan\n\n1. **Stream** the rows"), "Finished.")
    async with foldline(flags={"permission_mode": "plan"}) as user:
        await user.send("plan it")
        await user.is_asked("1. Stream the rows")
        await user.press("enter")
        await user.sees("Finished.")
        await user.until(lambda: user.gauge.endswith("ask"))


async def test_a_folder_grants_nothing_until_it_is_trusted(foldline, root, script):
    (root / ".claude").mkdir()
    (root / ".claude/settings.json").write_text('{"permissions": {"allow": ["Bash(touch *)"]}}')
    script.add(touch("a"), touch("b"), "Finished.")
    async with foldline(prompt="go") as user:
        await user.is_asked("Trust this folder?", 'allow "Bash(touch *)"')
        await user.press("enter")  # The first choice is "Not now".
        await user.is_asked("│ touch a")
    async with foldline(prompt="go") as user:
        await user.is_asked("Trust this folder?")
        await user.press("right", "enter")
        await user.sees("Finished.")
    assert [(root / name).exists() for name in "ab"] == [False, True]
