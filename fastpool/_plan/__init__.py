"""Plans: from a checked description of a call and a memory layout, to a kernel and its tables."""
