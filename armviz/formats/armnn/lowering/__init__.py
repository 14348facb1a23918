"""Rewriting a network into layers and fields that Arm NN has, and computes correctly.

A rule takes a `Step`. It returns the outputs of the layers that replace it, or None.
Those layers meet the rules in turn, and an output that differs in shape is reshaped.
"""
