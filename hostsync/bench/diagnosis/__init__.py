"""The search for slow hosts and links, as pure functions."""
