"""Translation of calls between frameworks. It stands on the front ends' public signatures."""
