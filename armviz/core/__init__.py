"""The engine: tensors, layers, graphs, inference and execution. It knows no file format or UI."""
