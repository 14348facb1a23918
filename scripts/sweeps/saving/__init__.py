"""Sweeps that save models, and run them in the real runtimes."""
