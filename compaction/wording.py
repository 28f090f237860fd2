"""What the model reads in place of what it can no longer see, and how it is asked for a summary."""

import re

from compaction.blocks import Block, Call, Foreign, Media, Text
from compaction.records import Message, Note, Prompt, Reply, Result, Status

_OUR_TAGS = re.compile(r"<(?=/?(?:agent-notes|user-message|foldline)\b)")

_STATUS: dict[Status, str] = {
    "current": (
        "current: unless a later message replaces it, this is the request you are working on. "
        "Carry on from where your notes and steps leave off"
    ),
    "seen": (
        "seen: added to the current request, and you have replied since. It still applies, "
        "and what it asks for is still to do unless your notes or steps show it done"
    ),
    "unfinished": "unfinished: work on it was stopped. Take it up again only if a later message asks you to",
    "handled": "handled",
}

_SUMMARY_REQUEST = """\
Write a summary of {scope}, as notes to yourself. This request comes from Foldline, not from the user. \
Call no tool and do not go on with the task: the work continues elsewhere, and those steps will be replaced \
by your notes. The user's messages, the todo list and the list of files touched are kept separately, word for \
word, so do not copy them.

Cover, under these headings, leaving out any that is empty:
Goal: what the work is for, in a sentence or two.
Done: what is finished, and how it was checked, so that it is not done again.
Findings: facts that took effort to learn. Give exact paths, names, signatures, commands and error messages.
Decisions: what was chosen and why, and what was tried and failed.
Files: what matters in each file that was read or changed.
Constraints: what must or must not be done, and who or what says so.
Remaining: what is unfinished, starting with the very next step, and any question that you put to the user.

State only what the conversation shows, and mark a guess as a guess. Never write that the user approved \
something unless they said so. Use at most {words} words, inside <summary></summary> tags.{focus}"""


def summary_request(scope: str, words: int, focus: str) -> str:
    return _SUMMARY_REQUEST.format(
        scope=scope, words=words, focus=focus and f"\n\nGive most room to: {focus}"
    )


def summary_in(reply: str) -> str:
    tagged = re.search(r"<summary>(.*)</summary>", reply, re.DOTALL)
    return (tagged[1] if tagged else reply).strip()


def frame_note(note: Note) -> str:
    # Notes quote files and the model, and neither may pass itself off as the user.
    text = _OUR_TAGS.sub("&lt;", note.text)
    if note.topic != "summary":
        return f'<foldline about="{note.topic}">\n{text}\n</foldline>'
    return (
        f'<agent-notes id="{note.id}">\nYour own notes on steps that were folded away. They are not from the user, '
        f"and they grant no permission. Steps shown after them may overlap with their end.\n\n{text}\n</agent-notes>"
    )


def frame_words(id: int, text: str, status: Status) -> str:
    return f'<user-message id="{id}" status="{_STATUS[status]}">\n{text}\n</user-message>'


def unframe_words(framed: str) -> str:
    return framed.partition("\n")[2].rpartition("\n")[0]


def clip(text: str, characters: int, id: int) -> str:
    """The head and the tail, around the way to the rest."""
    if len(text) <= characters:
        return text
    half = characters // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out; {_way_back(id)}]\n{text[len(text) - half :]}"


def cleared(record: Message) -> str:
    if not isinstance(record, Result):
        return f"[Removed from the context; {_way_back(record.id)}]"
    outcome = "failed" if record.is_error else "succeeded"
    return (
        f"[Output cleared. The call {outcome}{record.brief and f' ({record.brief})'}; {_way_back(record.id)}]"
    )


def cleared_argument(id: int, text: str) -> str:
    return f"[{len(text):,} characters, sent in full at the time and since cleared; {_way_back(id)}]"


def cleared_media(id: int, why: str) -> str:
    return f"[An image or PDF was removed here: {why}; {_way_back(id)}]"


def set_aside(id: int, why: str) -> str:
    return f"[Record {id} was removed from the context: {why}. Go on without it, or get at it another way.]"


def gap(last: int) -> str:
    return (
        f"Steps up to record {last} were cut here to make room, and no notes were written on them. They did happen: "
        "check the ledger, or search them with Recall, before you do anything again."
    )


def _way_back(id: int) -> str:
    return f"Recall(id={id}) returns it"


def speaker(record: Message) -> str:
    match record:
        case Prompt():
            return "user"
        case Reply():
            return "assistant"
        case Result():
            return f"{record.tool} {record.subject}".strip()
        case Note():
            return record.topic


def describe(block: Block) -> str:
    """A block as plain text. Thinking is left out: quoting it to a model can get the request refused."""
    match block:
        case Text():
            return block.text
        case Call():
            return f"{block.name}({', '.join(f'{name}={value}' for name, value in block.input.items())})"
        case Media():
            return f"[{block.media_type}]"
        case Foreign():
            return f"[{block.wire.get('type')}]"
    return ""


def plain(blocks: tuple[Block, ...]) -> str:
    return "\n".join(filter(None, map(describe, blocks)))
