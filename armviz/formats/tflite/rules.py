"""TFLite's own rules."""

from armviz.core.node import Dialect

TFLITE = Dialect("TFLite")
