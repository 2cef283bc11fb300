"""The runbook that takes hosts from a first login to verified copies."""
