"""Data types, shapes, sizes and quantization."""
