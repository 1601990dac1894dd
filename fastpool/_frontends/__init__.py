"""For each framework, how its attributes become a spec."""
