"""What runs on a job's hosts: POSIX shell, and a Python watch where there is a Python."""
