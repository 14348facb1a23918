"""What the kernels of LiteRT 2.4 require of each operator."""
