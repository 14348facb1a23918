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
    specimen = seed.make(Draw(rng, operator, kind or str(rng.choice(seed.kinds)), rank))
    specimen.operator = operator
    return specimen


def valid_specimen(operator: str, rng: np.random.Generator, kind: str | None = None) -> Specimen:
    """A model as a converter leaves it: its outputs hold LiteRT's results, and declare shapes."""
    specimen = draw_specimen(operator, rng, kind)
    results = litert_outputs(specimen.to_bytes(), specimen.feeds())
    for tensor, name in specimen.named_tensors().items():
        if name in results:
            tensor.array, tensor.has_shape = results[name], True
    return specimen
