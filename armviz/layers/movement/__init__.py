"""Layers that join, cut, pad, pick and reorder elements."""
