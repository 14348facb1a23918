"""Checks of a model against ONNX's schemas and its rules for graphs."""
