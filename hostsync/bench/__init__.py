"""Benchmark suites, their logs and reports, and the search for bad hosts."""
