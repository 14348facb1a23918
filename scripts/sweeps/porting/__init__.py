"""Ported models against the real Arm NN. They need ARMNN_PYTHON."""
