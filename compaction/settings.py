"""What the pipeline may do. The named policies are sets of these settings and nothing more."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

PolicyName = Literal["balanced", "classic", "off"]


def _about(description: str) -> Meta:
    return Meta(ge=0, description=description)


class CompactionSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    working_set: Annotated[int, _about("Tokens to keep the context near; 0 uses the whole window.")] = 80_000
    verbatim: Annotated[int, _about("The newest tokens, which stay word for word.")] = 20_000
    user_words: Annotated[int, _about("Tokens of your earlier messages to keep word for word.")] = 20_000
    priced: Annotated[bool, Meta(description="Make an optional edit only when it repays its rewrite.")] = True

    budget: Annotated[bool, Meta(description="Move oversized results to disk before they are sent.")] = True
    result_tokens: Annotated[int, _about("The most that one result may take.")] = 30_000
    step_tokens: Annotated[int, _about("The most that one step's results may take together.")] = 70_000

    snip: Annotated[bool, Meta(description="Drop steps of no value, and cut the middle of long talks.")] = (
        True
    )
    max_messages: Annotated[int, _about("Past this many messages, cut the middle; 0 for no limit.")] = 0
    head_messages: Annotated[int, _about("The first messages, which that cut keeps.")] = 3

    microcompact: Annotated[bool, Meta(description="Replace old tool results by placeholders.")] = True
    keep_results: Annotated[int, _about("Clear all but this many newest results; 0 for no limit.")] = 0
    max_age: Annotated[int, _about("Clear results older than this many steps; 0 for no limit.")] = 200

    collapse: Annotated[bool, Meta(description="Summarise finished work in the background.")] = True
    auto_compact: Annotated[bool, Meta(description="Summarise everything when the window is full.")] = True
    reserve: Annotated[int, _about("Tokens of the window to leave free for the reply.")] = 13_000
    reactive: Annotated[bool, Meta(description="Shrink and retry when a prompt is refused as too long.")] = (
        True
    )

    output_cap: Annotated[int, _about("The first cap on a reply's tokens.")] = 64_000
    continuations: Annotated[int, _about("How often to ask the model to go on from a cut reply.")] = 3


POLICIES: dict[PolicyName, CompactionSettings] = {
    "balanced": CompactionSettings(),
    "classic": CompactionSettings(
        working_set=0,
        verbatim=0,
        priced=False,
        max_messages=50,
        keep_results=3,
        collapse=False,
        output_cap=8_000,
    ),
    "off": CompactionSettings(
        working_set=0,
        budget=False,
        snip=False,
        microcompact=False,
        collapse=False,
        auto_compact=False,
        reactive=False,
    ),
}
