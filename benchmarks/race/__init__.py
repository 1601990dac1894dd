"""Races fastpool against the installed peers: ``python -m benchmarks.race --help``."""
