"""Real clusters for tests and benchmarks. docs/testing.md describes them."""
