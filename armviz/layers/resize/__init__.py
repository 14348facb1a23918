"""Layers that sample between elements."""
