"""Two graphs, or a graph and its runtime, layer by layer."""
