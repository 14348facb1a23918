"""Questions asked of a graph: causes, repairs, traces, costs and comparisons."""
