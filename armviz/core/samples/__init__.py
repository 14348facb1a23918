"""Data to look at a graph with: patterns and pictures."""
