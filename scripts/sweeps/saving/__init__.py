"""Sweeps that save edited models, and run them in the real runtimes."""
