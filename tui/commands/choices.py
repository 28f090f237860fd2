"""Commands that choose one of a few values: given as the argument, or picked from a list."""

from collections.abc import Iterable
from typing import TypeVar

from agent.models import EFFORTS, KNOWN_MODELS
from agent.setup.trust import forget_rule
from tui.chat import Chat
from tui.commands.base import CommandError, choose
from tui.gauge import MODES
from tui.menu import Row
from tui.theme import DARK, LIGHT, colourless

Value = TypeVar("Value", bound=str)


def _one_of(given: str, values: Iterable[Value]) -> Value:
    values = list(values)
    for value in values:
        if value.lower() == given.lower():
            return value
    raise CommandError(f"{given} is not one of {', '.join(values)}.")


async def _pick(chat: Chat, title: str, values: Iterable[str], current: str) -> str | None:
    rows = [Row(value, value, "current" if value == current else "") for value in values]
    return await choose(chat, title, rows, current)


async def model(chat: Chat, given: str) -> None:
    current = chat.agent.model.name
    if len(given.split()) > 1:
        raise CommandError("A model's name is one word, such as claude-opus-5-5.")
    if name := given or await _pick(chat, "Model", dict.fromkeys([*KNOWN_MODELS, current]), current):
        chat.agent.set_model(name)
        chat.tell(f"The model is now {name}.")


async def effort(chat: Chat, given: str) -> None:
    if level := given or await _pick(chat, "Effort", EFFORTS, chat.agent.effort or ""):
        chat.agent.set_effort(_one_of(level, EFFORTS))
        chat.tell(f"The effort is now {level.lower()}.")


async def theme(chat: Chat, given: str) -> None:
    names = (DARK.name, LIGHT.name)
    if colourless():
        raise CommandError("NO_COLOR is set, so Foldline uses the terminal's own colours.")
    if name := given or await _pick(chat, "Theme", names, chat.app.theme):
        chat.app.theme = _one_of(name, names)


async def permissions(chat: Chat, given: str) -> None:
    rules = chat.agent.permissions
    rows = [Row(mode, f"Mode: {mode}", look.meaning) for mode, look in MODES.items()]
    rows += [Row(rule, f"Allow: {rule}", "Enter forgets it") for rule in rules.allow]
    rows += [Row("", f"Ask: {rule}", "From the settings") for rule in rules.ask]
    rows += [Row("", f"Deny: {rule}", "From the settings") for rule in rules.deny]
    chosen = given or await choose(chat, "Permissions", rows, rules.mode)
    if not given and chosen in rules.allow:
        rules.revoke(chosen)
        await forget_rule(chat.agent.root, chosen)
        chat.tell(f"Forgot {chosen}. If a settings file or a flag gives it, remove it there too.")
    elif chosen:
        chat.set_mode(_one_of(chosen, MODES))
