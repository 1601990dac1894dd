"""Compiled loops. They trust their plan: they never raise, allocate or check an argument."""
