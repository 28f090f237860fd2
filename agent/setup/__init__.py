"""What the user and the repository bring: settings, instructions, skills, hooks and MCP servers."""
