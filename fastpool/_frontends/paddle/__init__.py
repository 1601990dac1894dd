"""Paddle's rules."""
