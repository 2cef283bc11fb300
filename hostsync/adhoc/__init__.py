"""One-off work on every host: a command, or files fetched back."""
