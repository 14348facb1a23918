"""Layers that change, tell or fill a shape."""
