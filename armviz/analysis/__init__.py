"""Questions asked of a graph: causes, conditions, traces, costs and comparisons."""
