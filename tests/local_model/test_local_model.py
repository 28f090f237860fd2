"""The installed command against a real model. It takes minutes, so it runs only when asked for:

    FOLDLINE_LOCAL_MODEL=1 pytest -s tests/local_model

The first run builds the model with set_up.sh.
"""

import http.client
import json
import os
import socket
import subprocess
import sysconfig
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    os.environ.get("FOLDLINE_LOCAL_MODEL") != "1", reason="set FOLDLINE_LOCAL_MODEL=1 to use a real model"
)

HERE = Path(__file__).parent
CACHE = Path.home() / ".cache" / "foldline-local-model"
FOLDLINE = Path(sysconfig.get_path("scripts"), "foldline")
# Tests in general get a throw-away home, but set-up needs the real one, as it is when tests are collected.
USER_ENVIRONMENT = dict(os.environ)
WINDOW = "8192"
LOAD_SECONDS = 300
TURN_SECONDS = 1800

# Long enough for a summary to be smaller. The model loses the answer among repeated lines, so this is prose.
NOTES = """\
The code name of the release is Marigold.

The importer now streams its rows, so a large file no longer has to fit in memory. Dates are parsed once,
on the way in, and kept in UTC. A row that cannot be parsed is written to a rejects file together with
its line number, and the import goes on. Progress is shown only when the output is a terminal.

The exporter quotes a field only when it has to. It writes to a temporary file and renames it at the end,
so that an interrupted export leaves the old file whole. Columns keep the order that they had in the input.

Settings are read from the project folder first and from the home folder second. An unknown setting gives
a warning that names the nearest known one. The manual has a new page on moving from the old format, and
the examples in it are run by the tests. Support for the old format ends next spring.

Logging goes to standard error, one line an event, with the time first. A quiet flag hides everything but
errors, and a verbose one adds the name of each file as it is opened. The exit code is two for a mistake in
the options and one for any other failure. Backups are kept for thirty days in a folder beside the data, and
the oldest goes first when the disk is short of room. The installer no longer needs administrator rights.

Searching ignores case unless the query has a capital letter. Results come newest first, fifty to a page,
and a saved search can be shared by copying its address. Reports can be printed without the sidebar, and
their totals are rounded only at the very end. The French and German translations are complete.

Remember that the release is called Marigold.
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_healthy(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except OSError:
            return False


@contextmanager
def llama_server(log):
    port = free_port()
    command = [CACHE / "llama/bin/llama-server", "--model", CACHE / "model.gguf", "--alias", "local"]
    command += ["--chat-template-file", HERE / "chat.jinja", "--ctx-size", WINDOW, "--temp", "0"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--parallel", "1", "--offline", "--no-ui"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + LOAD_SECONDS
            while not is_healthy(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"llama-server did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def foldline(tmp_path):
    """Runs one turn in a project that holds notes.txt, and gives what it printed."""
    subprocess.run(["sh", HERE / "set_up.sh"], env=USER_ENVIRONMENT, check=True)
    project, home = tmp_path / "project", tmp_path / "home"
    project.mkdir()
    home.mkdir()
    (project / "notes.txt").write_text(" ".join(NOTES.split()))  # The model may ask for one line only.
    with llama_server(tmp_path / "llama-server.log") as url:
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}
        env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}

        def run_turn(*arguments, output="json"):
            command = [FOLDLINE, "-p", *arguments, "--output-format", output, "--max-turns", "6"]
            command += ["--model", "local", "--context-window", WINDOW]
            turn = subprocess.run(
                command,
                cwd=project,
                env=env,
                input="",
                capture_output=True,
                text=True,
                timeout=TURN_SECONDS,
                check=False,
            )
            print(f"> {arguments[-1]}\n{turn.stdout}")
            assert turn.returncode == 0, turn.stderr
            return turn.stdout

        yield run_turn


def test_a_real_model_reads_a_file_and_carries_on_after_compaction(foldline):
    # The model turns a bare file name into an invented absolute path, but leaves "./" alone.
    answer = json.loads(foldline("Read the file ./notes.txt. What is the code name of the release?"))
    assert "marigold" in answer["result"].lower()

    lines = foldline("--continue", "/compact", output="stream-json").splitlines()
    assert "compact_boundary" in [json.loads(line)["type"] for line in lines]

    answer = json.loads(foldline("--continue", "Tell me the code name of the release again."))
    assert "marigold" in answer["result"].lower()
