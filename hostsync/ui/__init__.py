"""Events and outcomes as progress, tables and JSON."""
