"""Taking a part out of a graph: between some tensors, or around a fault."""
