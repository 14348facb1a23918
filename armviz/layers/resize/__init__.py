"""Layers that resize or warp a tensor, by sampling between its elements."""
