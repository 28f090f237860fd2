"""The entry: commands, headless output and wiring."""

__version__ = "0.1.0"
