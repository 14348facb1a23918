"""A graph as cards and edges."""
