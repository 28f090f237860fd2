"""Whether a call may run, must ask, or is refused. docs/permissions.md is the manual."""

from tools.permissions.policy import Mode, Permissions, Verdict
from tools.permissions.rules import split_rules

__all__ = ["Mode", "Permissions", "Verdict", "split_rules"]
