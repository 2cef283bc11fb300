"""Every inventory dialect, read into frozen hosts, and selection among them."""
