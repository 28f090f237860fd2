"""Replies that hit the output limit, and the budgets of a run."""

from bench.testbed import Reply, call, say
from compaction.records import Boundary, Result
from tests.agent.faults import answering, bash, events, fill, prose, raw_server, streamed
from tests.driver import refusals, sent


def cut(*content):
    return Reply(list(content), stop_reason="max_tokens", thinking_tokens=20)


async def test_the_cap_is_raised_once_and_then_the_model_goes_on_from_the_cut(start, script, server):
    script.add(cut(say("Lost")), cut(say("One, ")), cut(say("two, ")), "three.")
    driver = await start(policy="classic")
    assert (await driver.say("count")).text == "One, two, three."
    await driver.say("next")
    assert [request["max_tokens"] for request in server.requests] == [8_000, 64_000, 64_000, 64_000, 8_000]
    assert "Lost" not in sent(server.requests[-1]) and "no apology" in sent(server.requests[2])


async def test_a_cut_call_never_runs_and_three_continuations_are_the_most(start, script, server, root):
    write = call("Write", file_path="a.py", content="print('whole')\n" * 20)
    script.add(*[cut(call("Bash", command="touch ran"), write)] * 5)
    driver = await start()
    assert (await driver.say("write")).reason == "max_output"
    assert [request["max_tokens"] for request in server.requests] == [64_000, *[128_000] * 4]
    assert not list(root.iterdir()) and not driver.records(Result)
    assert (await driver.say("less, then")).reason == "done" and not refusals(server)


async def test_continuations_can_be_turned_off(start, script, server):
    script.add(cut(say("One")))
    driver = await start(compaction={"continuations": 0})
    assert (await driver.say("count")).reason == "max_output" and len(server.requests) == 1


async def test_a_local_window_that_filled_is_told_from_a_low_output_limit(start, monkeypatch):
    for output, window in ((4_692, 8_192), (4_096, 200_000)):
        short = streamed(events(say("It beg"), stop="max_tokens", input_tokens=3_500, output_tokens=output))
        with raw_server(short, answering("ins.")) as server:
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            driver = await start(model="local")
            assert (await driver.say("talk")).text == "It begins."
        assert driver.agent.model.window == window


async def test_the_task_budget_moves_only_at_a_compaction_and_outlives_a_restart(start, script, server):
    driver = await start(task_budget=100_000)
    await fill(driver, script, 3, 3_000)
    assert server.requests[-1]["output_config"]["task_budget"] == {"type": "tokens", "total": 100_000}
    assert server.headers[-1]["anthropic-beta"] == "task-budgets-2026-03-13"
    await driver.compact()
    await driver.say("more")
    await driver.restart()
    await driver.say("more")
    [boundary] = driver.records(Boundary)
    left = [request["output_config"]["task_budget"]["remaining"] for request in server.requests[-2:]]
    assert left == [100_000 - boundary.tokens_before + boundary.tokens_after] * 2


async def test_no_call_is_made_once_the_dollars_are_spent(start, script, server):
    script.add(*[bash("true", thinking_tokens=5_000) for _ in range(9)])  # Ten cents each.
    driver = await start(max_budget_usd=0.25)
    assert (await driver.say("work")).reason == "max_budget"
    billed = [sum(exchange.dollars.values()) for exchange in server.exchanges]
    assert sum(billed[:-1]) < 0.25 <= sum(billed) and abs(driver.agent.spent() - sum(billed)) < 1e-6
    await driver.restart()  # The budget is each run's own.
    assert (await driver.say("go on")).steps >= 2


async def test_a_discarded_reply_counts_against_the_dollars(start, script, server):
    script.add(cut(say(prose(6_000))))
    driver = await start(max_budget_usd=0.1)
    assert (await driver.say("talk")).reason == "max_budget" and len(server.requests) == 1


async def test_dollars_cannot_be_limited_without_a_price(start, server):
    ended = await (await start(model="local", max_budget_usd=1)).say("hello")
    assert "price of local is unknown" in ended.text and not server.requests
