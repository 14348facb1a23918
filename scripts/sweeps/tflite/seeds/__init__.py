"""For each TFLite operator, a function that draws a valid use of it."""

from scripts.sweeps.tflite.seeds import arithmetic, movement, networks, others, recurrent
from scripts.sweeps.tflite.seeds.drawing import KINDS, SEEDS, Draw

__all__ = ["KINDS", "SEEDS", "Draw", "arithmetic", "movement", "networks", "others", "recurrent"]
