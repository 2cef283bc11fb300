"""Copying directories to hosts, and comparing them with their source."""
