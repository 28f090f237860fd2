import os
import re
import tempfile

from tests.arranging import write


def test_every_layer_fires_and_nothing_of_the_users_is_touched(foldline, server, isolated, root, monkeypatch):
    write(isolated, "foldline/settings.toml", "not toml")
    write(isolated, "AGENTS.md", "A rule. " * 4_000)
    (isolated / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(isolated / "tmp"))
    before = dict(os.environ), sorted(isolated.rglob("*"))
    ran = foldline("demo")
    assert (ran.code, ran.err) == (0, "") and ran.out.startswith("Demo: the model is a script")
    layers = {layer for named in re.findall(r"── (.+?) ·", ran.out) for layer in named.split(" + ")}
    assert layers == {"budget", "snip", "microcompact", "collapse", "auto compact"}
    failed = ["exit 1" in line for line in ran.out.splitlines() if "unittest" in line]
    assert failed == [True, True, True, False, False]
    assert (dict(os.environ), sorted(isolated.rglob("*"))) == before
    assert not server.requests and not list(root.iterdir())
