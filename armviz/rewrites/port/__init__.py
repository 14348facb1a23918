"""Rewriting a model, with the same results, into layers that Arm NN runs rightly."""

from armviz.rewrites.port.porting import notes, ported

__all__ = ["notes", "ported"]
