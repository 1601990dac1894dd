"""The asv suites. Lower is better in every figure, and one that a machine cannot give is NaN."""
