"""Tensors and layers as matplotlib figures, drawn from the same panels as the explorer's."""

from armviz.view.figures.animation import Animation, animate
from armviz.view.figures.stills import draw_layer, draw_tensor, still_picture

__all__ = ["Animation", "animate", "draw_layer", "draw_tensor", "still_picture"]
