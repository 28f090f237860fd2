"""Keeps the credentials that Foldline uses away from the processes that it starts."""

import os

CREDENTIALS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "AWS_BEARER_TOKEN_BEDROCK",
)
MIN_SECRET_LENGTH = 12  # A local server's key, such as "none", would match innocent text.


def secrets() -> tuple[str, ...]:
    values = (os.environ.get(name, "").strip() for name in CREDENTIALS)
    return tuple(value for value in values if len(value) >= MIN_SECRET_LENGTH)


def child_environment() -> dict[str, str]:
    hidden = secrets()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in CREDENTIALS and not any(secret in value for secret in hidden)
    }
