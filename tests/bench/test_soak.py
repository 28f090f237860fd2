from bench.soak import soak


def test_a_short_soak_sticks_loses_and_repeats_nothing():
    report = soak(steps=120, kills=2, seed=1, seconds=300)
    assert report.problems == []
    assert report.steps >= 120 and report.kills == 2 and report.commands > 80 and len(report.faults) > 8
