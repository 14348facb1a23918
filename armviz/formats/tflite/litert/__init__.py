"""What the kernels of LiteRT 2.5 require of each operator."""
