"""Pooling: reducers say what to compute, and each other module is one loop order."""
