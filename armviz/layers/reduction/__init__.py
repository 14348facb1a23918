"""Layers that fold an axis, or walk along one."""
