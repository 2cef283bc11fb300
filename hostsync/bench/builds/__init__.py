"""Building benchmarks from source, once, and getting them to every host."""
