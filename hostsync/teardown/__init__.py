"""The runbook that takes back what this project put on hosts, and nothing else."""
