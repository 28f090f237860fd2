"""The benchmark's conversation is what it is said to be, and its meters read true."""

import pytest

from bench.afternoon import afternoon
from bench.chart import chart
from bench.testbed import call, say
from bench.testbed.prompt import BYTES_PER_TOKEN, count
from bench.testbed.verbatim import VerbatimMeter


@pytest.mark.parametrize("seed", "abcde")
def test_an_afternoon_has_its_stated_size(seed):
    steps = afternoon(seed)
    calls = [each for step in steps for each in step.calls]
    assert len(steps) == 200
    assert sum(step.gap_s for step in steps) == pytest.approx(4 * 3600)
    assert len({each.file for each in calls if each.kind != "bash"}) == 50
    assert sum(each.kind == "bash" for each in calls) == 100
    assert sum(each.result_chars for each in calls) >= 300_000 * BYTES_PER_TOKEN


def test_the_seed_decides_the_afternoon():
    assert afternoon("a") == afternoon("a") != afternoon("b")


def request_of(content):
    return {"messages": [{"role": "user", "content": content}]}


def three_steps():
    """A meter that has seen a prompt and three calls with their results, and those seven blocks."""
    meter, history = VerbatimMeter(), [say("fix it")]
    meter.user_said("fix it")
    for number in range(3):
        read = call("Read", file_path=str(number))
        meter.model_said([read])
        history += [read, {"type": "tool_result", "tool_use_id": read["id"], "content": "line " * 100}]
        meter.measure(request_of(history))
    return meter, history


def test_there_is_no_floor_while_everything_is_shown():
    meter, history = three_steps()
    meter.measure(request_of([say("<user>fix it</user>"), *history[1:], say("a reminder")]))
    assert meter.floor is None


def test_the_floor_ends_at_the_newest_change_and_never_rises():
    meter, history = three_steps()
    meter.measure(request_of([*history[:4], history[4] | {"content": "[cleared]"}, *history[5:]]))
    meter.measure(request_of([say("a summary"), *history[3:]]))
    assert meter.floor == sum(map(count, history[5:]))


def test_a_chart_keeps_peaks_and_leaves_undone_steps_blank():
    drawn = chart([0, 8000, 4000, 0], top=8000, length=8, width=4, height=1)
    assert drawn.splitlines() == ["     8k ┤█▄", "      0 └──── 8 steps"]
