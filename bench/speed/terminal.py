"""A program in a pseudo-terminal, timed by what it draws."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Self

COLUMNS, ROWS = 120, 40
PATIENCE_SECONDS = 60
_FIRST_GLYPH = 0x4E00  # Nothing else on the screen is Chinese, so each of these can be told when it shows.
_LOCAL_MODES = 3
_ASKS_ATTRIBUTES, _ATTRIBUTES = b"\x1b[c", b"\x1b[?62;22c"  # Every terminal answers, and pi waits for it.


class Terminal:
    def __init__(self, command: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        self._near, self._far = pty.openpty()
        fcntl.ioctl(self._near, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        modes = termios.tcgetattr(self._far)
        modes[_LOCAL_MODES] &= ~termios.ECHO  # Only what the program draws may count as shown.
        termios.tcsetattr(self._far, termios.TCSANOW, modes)
        self._glyphs = map(chr, count(_FIRST_GLYPH))
        self._drawn = bytearray()  # Since the last `type`.
        self.began = time.perf_counter()
        self._process = subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=self._far,
            stdout=self._far,
            stderr=self._far,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.terminate()
        while self._process.poll() is None:
            self.pause(0.02)
        os.close(self._near)
        os.close(self._far)

    def type(self, keys: str) -> None:
        self._drawn.clear()
        os.write(self._near, keys.encode())

    def shows(self, text: str) -> bool:
        return text.encode() in self._drawn

    def pause(self, seconds: float) -> None:
        """Goes on reading, or a full terminal would stop the program."""
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self._read(left)

    def wait_for(self, text: str, seconds: float = PATIENCE_SECONDS) -> None:
        end = time.perf_counter() + seconds
        while not self.shows(text):
            if time.perf_counter() > end or self._process.poll() is not None:
                raise TimeoutError(
                    f"{text!r} never showed. The last output was {bytes(self._drawn[-2000:])!r}"
                )
            del self._drawn[:-200_000]
            self._read(0.1)

    def time(self, keys: str, shown: str) -> float:
        """Milliseconds from the keys to that text."""
        began = time.perf_counter()
        self.type(keys)
        self.wait_for(shown)
        return _since(began)

    def time_a_key(self) -> float:
        glyph = next(self._glyphs)
        return self.time(glyph, glyph)

    def time_to_typing(self, beside: str = "") -> float:
        """Milliseconds from the start until a typed key shows, and `beside` has too."""
        while termios.tcgetattr(self._far)[_LOCAL_MODES] & termios.ICANON and self._process.poll() is None:
            self.pause(0.002)
        glyph = next(self._glyphs)
        os.write(self._near, glyph.encode())
        self.wait_for(glyph)
        self.wait_for(beside)
        return _since(self.began)

    def megabytes(self) -> float:
        """Resident, in the program and all that it has started."""
        listing = subprocess.check_output(["ps", "-A", "-o", "pgid=,rss="], text=True)
        rows = (map(int, line.split()) for line in listing.splitlines())
        return sum(kilobytes for group, kilobytes in rows if group == self._process.pid) / 1024

    def _read(self, seconds: float) -> None:
        if select.select([self._near], [], [], seconds)[0]:
            output = os.read(self._near, 1 << 16)
            self._drawn += output
            os.write(self._near, _ATTRIBUTES * output.count(_ASKS_ATTRIBUTES))


def _since(began: float) -> float:
    return 1000 * (time.perf_counter() - began)
