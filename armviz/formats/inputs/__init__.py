"""Input data from arrays, tensor files and images."""
