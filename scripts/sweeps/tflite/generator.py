"""Valid random one-operator .tflite models, float and quantized.

specimen = valid_specimen("CONV_2D", np.random.default_rng(7))    # or kind="qint8"
data, feeds = specimen.to_bytes(), specimen.feeds()
"""

import numpy as np

from scripts.sweeps.tflite.seeds import SEEDS, Draw
from scripts.sweeps.tflite.specimen import Specimen
from tests.support.tflite_models import litert_outputs


def draw_specimen(
    operator: str, rng: np.random.Generator, kind: str | None = None, rank: int | None = None
) -> Specimen:
    """A model with no output shapes. It is valid if the operator's seed lists `kind`."""
    seed = SEEDS[operator]
    kind = kind or str(rng.choice(seed.kinds))
    specimen = seed.make(Draw(rng, operator, kind, rank))
    specimen.operator, specimen.kind = operator, kind
    return specimen


def valid_specimen(operator: str, rng: np.random.Generator, kind: str | None = None) -> Specimen:
    """A model as a converter leaves it: its outputs hold LiteRT's results, and declare shapes."""
    specimen = draw_specimen(operator, rng, kind)
    results = litert_outputs(specimen.to_bytes(), specimen.feeds())
    outputs = [tensor for tensor in specimen.named_tensors() if tensor.role == "output"]
    for output, result in zip(outputs, results.values(), strict=True):
        output.array, output.has_shape = result, True
    return specimen
