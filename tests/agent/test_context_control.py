"""The user's own edits to the context."""

import pytest

from agent.context import CollapseRange, Drop, EditSummary, PinItem, Refused, RestoreItem, Undo
from tests.compaction.work import SMALL, reads
from tests.driver import extends, prefix, refusals, sent


def entry(driver, label):
    return next(entry for entry in driver.agent.context.entries() if label in entry.label)


@pytest.fixture
async def driver(start, script, root):
    driver = await start()
    script.add(*reads(root, 10, thinking=30))
    await driver.say("read them")
    return driver


async def test_the_entries_add_up_to_the_gauge_and_the_next_request(driver, server):
    listed = sum(entry.tokens for entry in driver.agent.context.entries())
    assert listed == driver.agent.gauge().tokens
    await driver.say("?")
    assert listed == pytest.approx(server.exchanges[-1].tokens, abs=5)


async def test_a_range_is_collapsed_alone_and_an_undo_brings_the_request_back(driver, script, server):
    before, control = script.requests[-1], driver.agent.context
    await control.perform(CollapseRange(entry(driver, "Read f3").id, entry(driver, "Read f6").id))
    await driver.say("then")
    assert [f"<f{number}>" in sent(script.requests[-1]) for number in range(2, 8)] == [1, 0, 0, 0, 0, 1]
    assert "<f2>" not in sent(script.summary_requests[0])

    await control.perform(Undo())
    await driver.restart()
    await driver.say("again")
    was, now = ([b for b in prefix(r) if b.get("type") != "thinking"] for r in (before, script.requests[-1]))
    assert now[: len(was)] == was and not refusals(server)


async def test_a_preview_tells_the_effect_and_changes_nothing(driver, script, server):
    effect = await driver.agent.context.preview(Drop(entry(driver, "Read f4").id))
    await driver.say("unchanged")
    assert extends(script.requests[-1], script.requests[-2])
    assert (
        effect.tokens_before - effect.tokens_after > 600
        and effect.tokens_rewritten > 3_000
        and effect.dollars
    )


async def test_a_dropped_result_can_be_restored(driver, script):
    target, control = entry(driver, "Read f4").id, driver.agent.context
    await control.perform(Drop(target))
    await driver.say("without")
    assert control.state_of(target) == "cleared" and "<f4>" not in sent(script.requests[-1])
    await control.perform(RestoreItem(target))
    await driver.say("with")
    assert "<f4>" in sent(script.requests[-1])


async def test_a_pinned_result_outlives_a_compaction_and_cannot_be_dropped(driver, script):
    target, control = entry(driver, "Read f4").id, driver.agent.context
    await control.perform(PinItem(target))
    with pytest.raises(Refused, match="pinned"):
        await control.perform(Drop(target))
    await driver.compact()
    await driver.say("next")
    assert '"tool_result"' in sent(script.requests[-1]) and control.state_of(target) == "verbatim"


async def test_a_summary_can_be_edited(driver, script):
    await driver.compact()
    await driver.agent.context.perform(EditSummary(entry(driver, "summary").id, "The schema is frozen."))
    await driver.say("next")
    assert "The schema is frozen." in sent(script.requests[-1]) and "went as asked" not in sent(
        script.requests[-1]
    )


async def test_what_an_undo_brought_back_is_not_folded_again_at_once(start, script, root):
    driver = await start(compaction=SMALL)
    script.add(*reads(root, 20))
    await driver.say("read them")
    await driver.agent.context.perform(Undo(driver.agent._conversation.view.boundaries[0]))
    await driver.say("still there?")
    assert "<f0>" in sent(script.requests[-1])
