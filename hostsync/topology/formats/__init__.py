"""Parsers for what fabric tools print. Each is pure, and none depends on the order of lines."""
