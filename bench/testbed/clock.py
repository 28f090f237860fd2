"""Lets hours pass in an instant on the wall clock of a child process. Needs Linux and a C compiler."""

import struct
import subprocess
from pathlib import Path


class Clock:
    def __init__(self, folder: Path) -> None:
        self.seconds_ahead = 0
        self._offset_file, library = folder / "clock", folder / "clock.so"
        self._offset_file.write_bytes(struct.pack("q", 0))
        source = Path(__file__).with_name("clock.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
        self.environment = {"LD_PRELOAD": str(library), "TESTBED_CLOCK": str(self._offset_file)}

    def advance(self, seconds: float) -> None:
        self.seconds_ahead += round(seconds)
        with self._offset_file.open("r+b") as file:  # In place: the child has the file mapped.
            file.write(struct.pack("q", self.seconds_ahead))
