"""Reading .onnx models."""
