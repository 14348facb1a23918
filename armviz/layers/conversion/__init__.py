"""Layers that change a tensor's type."""
