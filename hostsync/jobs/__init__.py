"""Distributed jobs: launchers, containers and job records."""
