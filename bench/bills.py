"""What a long conversation costs under each compaction policy. Needs no key and no outside file."""

import argparse
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from bench.afternoon import SECONDS, afternoon
from bench.chart import chart, thousands
from bench.testbed.replay import replay
from bench.testbed.report import Kept, Report

POLICIES = ["balanced", "classic", "off"]
FOLDLINE = Path(sysconfig.get_path("scripts"), "foldline")


def table(reports: dict[str, Report]) -> str:
    columns = {policy: _figures(report) for policy, report in reports.items()}
    rows = [["", *columns]]
    rows += [[name, *(column[name] for column in columns.values())] for name in next(iter(columns.values()))]
    return "\n".join(f"{name:<18}" + "".join(f"{cell:>16}" for cell in cells) for name, *cells in rows)


def _figures(report: Report) -> dict[str, str]:
    return {
        "bill": f"${report.dollars:,.2f}" + (" so far" if report.undone_steps else ""),
        "steps done": _share(Kept(report.steps, report.steps + report.undone_steps)),
        "extra calls": str(report.extra_calls),
        "summaries": str(report.summaries),
        "stalls": str(report.stalls),
        "refused requests": str(sum(report.refused.values())),
        "mean context": thousands(report.mean_context),
        "peak context": thousands(report.peak_context),
        "verbatim floor": "all" if report.verbatim_floor is None else f"{report.verbatim_floor:,}",
        "rules kept": _share(report.rules_kept),
        "notes kept": _share(report.notes_kept),
        "thinking kept": _share(report.thinking_kept),
    }


def _share(share: Kept) -> str:
    return f"{share.kept} of {share.total}"


def charts(reports: dict[str, Report]) -> str:
    top = max(1, *(report.peak_context for report in reports.values()))
    length = max(report.steps + report.undone_steps for report in reports.values())
    return "\n\n".join(
        f"Context in tokens, {policy}\n{chart(report.contexts, top, length)}"
        for policy, report in reports.items()
    )


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.bills", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default="claude-opus-5-5")
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=POLICIES)
    parser.add_argument(
        "--lengths", nargs="+", type=int, default=[1, 10], help="in afternoons of four hours (default: 1 10)"
    )
    parser.add_argument(
        "--command", type=shlex.split, default=[str(FOLDLINE)], help="in place of the installed foldline"
    )
    options = parser.parse_args()
    if min(options.lengths) < 1:
        parser.error("a length is at least 1")
    if sys.platform != "linux" or not shutil.which("cc"):
        parser.error("moving the agent's clock needs Linux and a C compiler")
    if not options.command or not shutil.which(options.command[0]):
        parser.error(f"cannot find {shlex.join(options.command)}: install the project first")
    return options


def main() -> None:
    options = _parse_options()
    agent = [*options.command, "--allowedTools", "Bash,Read,Edit,Write", "--model", options.model]
    for length in options.lengths:
        shapes = [afternoon(f"{options.seed}.{part}") for part in range(length)]
        title = f"{length * SECONDS // 3600} hours on {options.model}, seed {options.seed}"
        reports = {}
        for policy in options.policies:
            print(f"Playing {title}: {policy}", file=sys.stderr)
            # A run that has outgrown the window would fail every later turn in the same way.
            reports[policy] = replay(shapes, [*agent, "--policy", policy, "-p"], options.seed, give_up=True)
        print(f"\n{title}\n\n{table(reports)}\n\n{charts(reports)}\n", flush=True)


if __name__ == "__main__":
    main()
