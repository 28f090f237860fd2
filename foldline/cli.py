"""The command line. Each command imports what it needs when it runs, so `--help` loads none of it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from foldline import __version__
from foldline.usage import OutputFormat, fail, has_terminal

_PLAIN: dict[str, Any] = {
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,  # Its report shows variables, and the API key is among them.
    "context_settings": {"help_option_names": ["-h", "--help"]},
}
main = typer.Typer(**_PLAIN)
commands = typer.Typer(add_completion=False, **_PLAIN)

SUBCOMMANDS = {
    "demo": "Watch every layer at work, with a scripted model. Needs no key.",
    "conversations": "List this project's conversations, or delete one.",
    "import": "Turn a Claude Code or pi transcript into a conversation.",
    "trust": "Let this folder's own hooks, servers and rules take effect.",
    "doctor": "Check the key, server, model, ripgrep and settings.",
}


def run(arguments: list[str]) -> None:
    if arguments and arguments[0] in SUBCOMMANDS:
        commands(arguments, prog_name="foldline")
    else:
        main(_with_resume_value(arguments), prog_name="foldline")


def _with_resume_value(arguments: list[str]) -> list[str]:
    """The id after --resume is optional, which Typer has no way to say."""
    filled = list(arguments)
    for index, argument in enumerate(arguments[: arguments.index("--") if "--" in arguments else None]):
        following = "".join(arguments[index + 1 : index + 2]) or "-"
        if argument in ("-r", "--resume") and (following.startswith("-") or " " in following):
            filled[index] = "--resume="
    return filled


def _show_version(asked: bool) -> None:
    if asked:
        print(f"foldline {__version__}")
        raise typer.Exit


def _complete_command(incomplete: str) -> list[tuple[str, str]]:
    return [(name, about) for name, about in SUBCOMMANDS.items() if name.startswith(incomplete)]


def _list(name: str, about: str) -> Any:
    return Option(name, metavar="LIST", help=f"{about}, separated by commas.")


@main.command(
    epilog="\b\nCommands:\n" + "\n".join(f"  {name:<15}{about}" for name, about in SUBCOMMANDS.items())
)
def chat(
    prompt: Annotated[str, Argument(help="The first message.", autocompletion=_complete_command)] = "",
    headless: Annotated[bool, Option("-p", "--print", help="Print the answer and exit.")] = False,
    latest: Annotated[
        bool, Option("-c", "--continue", help="Go on with this project's last conversation.")
    ] = False,
    resume: Annotated[
        str | None, Option("-r", "--resume", metavar="[ID]", help="Go on with a conversation, or pick one.")
    ] = None,
    fork: Annotated[bool, Option("--fork-session", help="Go on in a copy of that conversation.")] = False,
    output_format: Annotated[OutputFormat, Option(help="What --print prints.")] = "text",
    model: Annotated[str | None, Option(help="A model's name, or opus, sonnet or haiku.")] = None,
    effort: Annotated[
        Literal["low", "medium", "high", "xhigh", "max"] | None, Option(help="How hard the model thinks.")
    ] = None,
    permission_mode: Annotated[
        Literal["default", "acceptEdits", "plan", "bypassPermissions"] | None,
        Option(help="What runs without asking."),
    ] = None,
    allowed: Annotated[
        list[str] | None, _list("--allowedTools", "Rules for calls that run without asking")
    ] = None,
    disallowed: Annotated[
        list[str] | None, _list("--disallowedTools", "Rules for calls that never run")
    ] = None,
    tools: Annotated[str | None, _list("--tools", "The only built-in tools to offer")] = None,
    max_turns: Annotated[int | None, Option(help="Stop a turn after this many model calls.")] = None,
    max_budget_usd: Annotated[float | None, Option(help="Stop once this run has spent this much.")] = None,
    task_budget: Annotated[int | None, Option(help="Tokens that the model should pace itself to.")] = None,
    context_window: Annotated[int | None, Option(help="The window, in place of the model's own.")] = None,
    working_set: Annotated[int | None, Option(help="Tokens to keep the context near.")] = None,
    policy: Annotated[Literal["balanced", "classic", "off"] | None, Option(help="How to compact.")] = None,
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A terminal coding agent that can work all day."""
    from foldline.start import Start, start
    from tools.permissions import split_rules

    if latest and resume is not None:
        fail("Give --continue or --resume, not both.")
    if fork and not (latest or resume):
        fail("--fork-session needs --continue, or --resume with an id.")
    flags = {
        "model": model,
        "effort": effort,
        "permission_mode": permission_mode,
        "permissions": {
            "allow": split_rules(",".join(allowed or [])),
            "deny": split_rules(",".join(disallowed or [])),
        },
        "tools": None if tools is None else split_rules(tools),
        "max_turns": max_turns,
        "max_budget_usd": max_budget_usd,
        "task_budget": task_budget,
        "context_window": context_window,
        "policy": policy,
        "compaction": {"working_set": working_set},
    }
    headless = headless or not has_terminal()
    raise typer.Exit(start(Start(prompt, flags, latest, resume, fork, output_format if headless else None)))


@commands.command(help=SUBCOMMANDS["demo"])
def demo() -> None:
    from foldline.demo import run_demo

    raise typer.Exit(run_demo())


@commands.command(help=SUBCOMMANDS["conversations"])
def conversations(
    everywhere: Annotated[bool, Option("--all", help="Those of every project.")] = False,
    delete: Annotated[
        str | None, Option(metavar="ID", help="Delete this one, with its spilled output and backups.")
    ] = None,
) -> None:
    from foldline import chores

    chores.run(chores.list_all(everywhere) if delete is None else chores.delete(delete))


@commands.command("import", help=SUBCOMMANDS["import"])
def import_transcript(file: Annotated[Path, Argument(help="A JSONL transcript.")]) -> None:
    from foldline import chores

    chores.run(chores.import_file(file))


@commands.command(help=SUBCOMMANDS["trust"])
def trust(yes: Annotated[bool, Option("--yes", "-y", help="Show them, but do not ask.")] = False) -> None:
    from foldline import chores

    chores.trust(yes)


@commands.command(help=SUBCOMMANDS["doctor"])
def doctor(model: Annotated[str | None, Option(help="The model to try.")] = None) -> None:
    from foldline import chores

    chores.run(chores.doctor(model))
