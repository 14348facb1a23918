"""Random one-operator .tflite models, and the sweep that holds armviz to LiteRT on them."""
