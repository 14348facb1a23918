"""A graph as Python code."""
