"""Holds armviz to LiteRT's reference kernels on changed one-operator .tflite models."""

from scripts.sweeps.tflite.sweep import ask_armviz, ask_runtime, difference, make_case

__all__ = ["ask_armviz", "ask_runtime", "difference", "make_case"]
