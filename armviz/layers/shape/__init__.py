"""Layers that change a shape, measure one, or make a tensor that has one."""
