"""Pictures of graphs and tensors as plain data, and as matplotlib figures."""
