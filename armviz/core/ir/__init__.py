"""The graph's data, and the edits of it."""
