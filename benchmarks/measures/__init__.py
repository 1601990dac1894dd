"""The measurements behind `benchmarks.figures`: a function of a case for each figure."""
