"""Budget: results too large to send go to disk before anything else sees them."""

from collections.abc import Sequence

from compaction.situation import Situation

_PREVIEW = 800  # About what a preview takes, so nothing smaller is worth moving.


def oversized(situation: Situation, sizes: Sequence[int], spent: int) -> set[int]:
    """Which of these results to move, largest first, when the step's earlier results have taken `spent`."""
    if not situation.settings.budget:
        return set()
    # A step may overfill the working set, which the next fold mends, but not the window.
    window_room = max(situation.room, situation.ceiling - situation.instructions)
    step_limit = min(situation.settings.step_tokens, window_room * 3 // 5)
    preview = min(_PREVIEW, situation.result_limit // 3)
    total = spent + sum(sizes)
    moved = set()
    for index in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        if sizes[index] > situation.result_limit or (total > step_limit and sizes[index] > preview):
            moved.add(index)
            total -= sizes[index] - preview
    return moved
