"""Reading .tflite models."""
