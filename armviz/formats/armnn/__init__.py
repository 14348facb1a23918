"""The .armnn files that Arm NN's serializer writes."""
