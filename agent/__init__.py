"""The loop, its events, the model client, transcripts and the user's set-up."""
