"""Computing a graph's values, as they are asked for."""
