"""Rewriting a model, with the same results, into layers that Arm NN runs rightly."""

from armviz.rewrites.port.porting import BOUNDARY, ported

__all__ = ["BOUNDARY", "ported"]
