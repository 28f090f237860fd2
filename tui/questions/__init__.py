"""Asking the user's permission."""
