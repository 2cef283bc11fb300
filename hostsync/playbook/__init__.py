"""Playbooks: YAML to validated steps, and running them."""
