"""ONNX's own rules."""

from armviz.core.node import Dialect

ONNX = Dialect("ONNX")
