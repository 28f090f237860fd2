"""The scrollback: records and events become entries, and entries become lines only while on screen."""
