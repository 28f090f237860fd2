"""A strict, metered fake of the Messages API, and the scripted models that speak through it."""

from bench.testbed.prompt import ApiError, Json, blocks, text_of
from bench.testbed.script import Script
from bench.testbed.server import Reply, Server, asks_for_summary, call, raw_call, say

__all__ = [
    "ApiError",
    "Json",
    "Reply",
    "Script",
    "Server",
    "asks_for_summary",
    "blocks",
    "call",
    "raw_call",
    "say",
    "text_of",
]
