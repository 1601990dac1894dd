"""The gradients of the native functions."""
