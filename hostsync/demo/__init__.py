"""A cluster of real sshd hosts on loopback, and the tour that runs the main job on it."""
