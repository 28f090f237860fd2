import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from foldline import cli

INSTALLED = str(Path(sys.executable).with_name("foldline"))


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def foldline(root, tmp_path, monkeypatch, capfd):
    """Runs the command line in this process, which saves the second that a start takes."""
    monkeypatch.chdir(root)

    def run(*arguments, stdin=b""):
        (tmp_path / "stdin").write_bytes(stdin)
        with (tmp_path / "stdin").open() as piped, pytest.raises(SystemExit) as ended:
            monkeypatch.setattr(sys, "stdin", piped)
            cli.run(list(arguments))
        return Ran(ended.value.code, *capfd.readouterr())

    return run
