"""Which layers and tensors of two graphs stand for each other."""
