"""Commands that show and steer the context."""

from agent.context import PinItem, Undo
from compaction.blocks import text_of
from tui.chat import Chat
from tui.commands.base import CommandError
from tui.menu import one_line
from tui.screens.reader import Reader
from tui.text import dollars, tokens


async def show(chat: Chat, argument: str) -> None:
    from tui.screens.context import ContextScreen

    await chat.app.push_screen_wait(ContextScreen(chat.agent, lambda: chat.asking))


async def compact(chat: Chat, focus: str) -> None:
    chat.agent.compact(focus)


async def uncompact(chat: Chat, argument: str) -> None:
    from tui.screens.context_dialogs import Confirm

    effect = await chat.agent.context.preview(Undo())
    if await chat.app.push_screen_wait(Confirm("Undo the latest compaction?", effect)):
        await chat.agent.context.perform(Undo())


async def pin(chat: Chat, item: str) -> None:
    if item:
        number = item.removeprefix("#")
        if not (number.isdecimal() and len(number) < 20):
            raise CommandError(
                "/pin takes an item's number, as /context shows it. For a rule, use /remember."
            )
        await chat.agent.context.perform(PinItem(int(number), True))
        chat.tell(f"Pinned #{number}. Unpin it in /context.")
    elif prompts := await chat.agent.history.prompts():
        await chat.agent.context.perform(PinItem(prompts[-1].id, True))
        chat.tell(f"Pinned #{prompts[-1].id}: {one_line(text_of(prompts[-1].blocks))}")
    else:
        raise CommandError("There is no message to pin yet.")


async def recall(chat: Chat, query: str) -> None:
    if not query:
        raise CommandError("Say what to recall: an item's number, or words to search for.")
    chat.app.push_screen(Reader(f"Recall: {one_line(query)}", await chat.agent.history.recall(query)))


async def cost(chat: Chat, argument: str) -> None:
    bill = chat.agent.bill()
    usage = bill.usage
    total = "unknown" if bill.dollars is None else dollars(bill.dollars)
    lines = [f"**Cost so far: {total}** · cache hit rate {bill.cache_hit_rate:.0%}", ""]
    if bill.dollars is not None:
        for title, amounts in (("By kind", bill.by_kind), ("By purpose", {"summary": 0} | bill.by_purpose)):
            lines.append(_listed(title, {name: dollars(amount) for name, amount in amounts.items()}))
    counts = {
        "read": usage.cache_read,
        "written": usage.written,
        "uncached": usage.uncached,
        "output": usage.output,
    }
    lines.append(_listed("Tokens", {name: tokens(count) for name, count in counts.items()}))
    chat.view.say("\n".join(lines), markdown=True)


def _listed(title: str, figures: dict[str, str]) -> str:
    return f"- {title}: " + (" · ".join(f"{name} `{figure}`" for name, figure in figures.items()) or "none")
