"""What a layer is: its descriptor, its slots and its place in a graph."""
