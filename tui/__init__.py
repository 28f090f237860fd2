"""The Textual app. It knows the agent by its commands and its events."""
