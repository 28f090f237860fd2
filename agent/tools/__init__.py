"""The tools that act on the conversation itself. Those that act on the workspace are in `tools`."""
