"""Playbook files to plays. Everything that can be checked without a host is checked here."""
