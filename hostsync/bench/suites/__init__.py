"""What each benchmark runs, and how its output is read."""
