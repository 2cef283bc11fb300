"""Reaching hosts: OpenSSH logins, commands, retries and the bounded fleet."""
