"""What a call means, apart from memory and machine. Nothing here imports Numba."""
