"""Tools from MCP servers."""

from agent.setup.mcp.hub import McpHub, ServerStatus

__all__ = ["McpHub", "ServerStatus"]
