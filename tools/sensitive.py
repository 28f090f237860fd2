"""Files that are known by their names to need care. Case is ignored, as macOS ignores it."""

import re
from pathlib import Path

_SECRET = re.compile(
    r"""/(
        \.env(\.(?!(example|sample|template|dist|defaults)$)[^/]*)? | [^/]+\.env | \.envrc | \.dev\.vars
      | [^/]+\.(pem|key|p12|pfx|jks|keystore|kdbx|tfvars|tfstate) | id_(rsa|dsa|ecdsa|ed25519)(_sk)?
      | \.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)
      | \.?credentials(\.(json|toml|ya?ml))? | \.?secrets?\.(json|toml|ya?ml)
      | \.(ssh|aws|gnupg|kube)(/.*)? | \.docker/config\.json
    )$""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_CONTROL = re.compile(r"/((\.git|\.foldline)(/|$)|(\.claude/settings[^/]*|\.mcp)\.json$)", re.IGNORECASE)

# Where a project keeps what `_CONTROL` names. Any of them may be a link to somewhere else.
CONTROLS = (".git", ".foldline", ".mcp.json", ".claude/settings.json", ".claude/settings.local.json")


def holds_secrets(path: Path) -> bool:
    return _SECRET.search(str(path)) is not None


def controls_what_runs(path: Path) -> bool:
    """Hooks, permission rules and servers are set here, so one change could allow all others."""
    return _CONTROL.search(f"/{path}") is not None
