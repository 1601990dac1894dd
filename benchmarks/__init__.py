"""fastpool's benchmarks. See docs/benchmarks.md."""
