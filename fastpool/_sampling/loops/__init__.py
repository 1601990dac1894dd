"""The sampling loops. Each module has a planner and its kernel."""
