"""Arrays that are more than a buffer. Each kind is unwrapped, computed on and wrapped again."""
