import asyncio
import os
import threading

import pytest

from agent.events import Answer, Question, ToolProgress, TurnEnded
from bench.testbed import ApiError, Reply, call, say
from compaction.records import Prompt
from tests.arranging import NO_RULES, holding, results, tool_names, write
from tests.driver import refusals, sent


@pytest.fixture
def subtasks(script):
    """`subtasks(name=[steps])` has the model start one sub-task for each name, and answers each by its own steps."""

    def arrange(**steps):
        def answer(request):
            if "Task" in tool_names(request):
                return "All reported."
            return next(own for name, own in steps.items() if f"job {name}" in sent(request)).pop(0)

        script.add([call("Task", prompt=f"job {name}", description=name) for name in steps])
        script.add(*[answer] * sum(map(len, steps.values())))

    return arrange


async def test_several_run_at_once_and_only_their_reports_come_back(start, script, server, root, subtasks):
    write(root, "AGENTS.md", "Be exact.")
    write(root, "a.txt", "the inside of a\n")
    both = threading.Barrier(2, timeout=20)
    subtasks(
        first=[call("Read", file_path="a.txt"), Reply([say("First report.")], hold=both.wait)],
        second=[Reply([say("Second report.")], hold=both.wait)],
    )
    driver = await start()
    await driver.say("the parent's own words")
    assert results(script.requests[-1]) == ["First report.", "Second report."]
    assert "the inside of a" not in sent(script.requests[-1])
    assert "Be exact." in sent(script.requests[1]) and "parent's own" not in sent(script.requests[1])
    assert [progress.text for progress in driver.seen(ToolProgress)] == ["Read a.txt\n"]
    bill = driver.agent.bill()
    assert bill.dollars == pytest.approx(sum(sum(exchange.dollars.values()) for exchange in server.exchanges))
    assert bill.by_purpose["sub-task"] > 0


async def test_its_questions_are_put_to_the_user_and_the_parent_hears_a_reason(start, script, root, subtasks):
    subtasks(builder=[call("Bash", command="touch yes"), call("Bash", command="touch no"), "Built."])
    driver = await start(permissions=NO_RULES)
    driver.answers = [Answer("once"), Answer("no", "One file is enough.")]
    await driver.say("go")
    assert [question.asker for question in driver.seen(Question)] == ["builder"] * 2
    assert [path.name for path in root.iterdir()] == ["yes"]
    assert "One file is enough." in sent(script.requests[-1])


async def test_one_that_fails_does_not_take_the_others_with_it(start, script, subtasks):
    subtasks(broken=[ApiError("Your credit balance is too low")], sound=["Fine."])
    await (await start()).say("go")
    broken, sound = results(script.requests[-1])
    assert "stopped early" in broken and "credit" in broken and sound == "Fine."


async def test_an_interruption_ends_them_all(start, script, server, root, subtasks):
    fifos = [root / "one", root / "two"]
    for fifo in fifos:
        os.mkfifo(fifo)
    subtasks(**{fifo.name: [call("Bash", command=holding(fifo.name))] for fifo in fifos})
    driver = await start()
    driver.agent.submit("go")
    held_by_sleep = [await asyncio.to_thread(fifo.open) for fifo in fifos]
    driver.agent.interrupt()
    assert (await driver.until(TurnEnded)).reason == "interrupted"
    for pipe in held_by_sleep:
        with pipe:
            assert pipe.read() == ""
    await driver.say("next")
    assert ["Interrupted while it ran" in text for text in results(script.requests[-1])] == [True, True]
    assert not refusals(server)


async def test_plan_mode_binds_it_too(start, script, root, subtasks):
    subtasks(scout=[call("Write", file_path="a.txt", content="x"), "Could not."])
    await (await start(permission_mode="plan")).say("go")
    assert "Plan mode is on" in sent(script.requests[1]) and "ExitPlanMode" not in str(script.requests[1])
    assert not (root / "a.txt").exists()


async def test_a_rewind_undoes_its_changes(start, root, subtasks):
    subtasks(writer=[call("Write", file_path="a.txt", content="x"), "Written."])
    driver = await start()
    await driver.say("go")
    history, prompt = driver.agent.history, driver.records(Prompt)[0].id
    assert (root / "a.txt").exists()
    await history.rewind(prompt, (await history.rewind_plan(prompt)).files)
    assert not (root / "a.txt").exists()
