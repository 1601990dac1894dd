"""PyTorch's rules."""
