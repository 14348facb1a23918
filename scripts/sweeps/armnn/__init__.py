"""Valid models in the real Arm NN 23.08: whether it refuses them, miscomputes them or is right."""
