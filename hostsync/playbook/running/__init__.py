"""Plays, blocks and steps, run in lockstep over the hosts."""
