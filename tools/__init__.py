"""What the model can do to a workspace, and what needs permission."""
