"""The checks and base classes that several families of layers share."""
