"""Layers that work on one element at a time."""
