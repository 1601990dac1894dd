"""Resizing: a table of taps for each axis, and the loops that apply them. Start with `plan.py`."""
