"""Turns another agent's transcript into our records."""

from agent.importing.reader import Imported, ImportFailed, read_foreign

__all__ = ["ImportFailed", "Imported", "read_foreign"]
