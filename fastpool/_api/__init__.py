"""The native functions: their signatures, docstrings and checks."""
