"""Differential sweeps: armviz's verdicts on changed models, against the real runtimes'."""
