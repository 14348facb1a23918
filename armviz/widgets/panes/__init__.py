"""The parts of the explorer that the surface draws."""
