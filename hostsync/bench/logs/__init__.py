"""Readers of benchmark output."""
