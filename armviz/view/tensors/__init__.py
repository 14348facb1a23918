"""Tensors as coloured cells."""
