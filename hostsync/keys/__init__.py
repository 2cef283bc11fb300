"""Keys on hosts: the user's own, and the mesh that lets hosts log in to each other."""
