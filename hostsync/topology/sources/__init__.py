"""Getting a fabric, and the ports of the hosts on it, from files or from the hosts."""
