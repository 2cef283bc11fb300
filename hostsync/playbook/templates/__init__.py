"""Sandboxed Jinja2. Only text that a user wrote is compiled; what hosts say stays data."""
