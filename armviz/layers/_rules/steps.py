"""Quantized sums, taken over steps: stored values less their offsets.

Float32 adds whole numbers exactly up to 2^24, so the result is the same in any order and on any
machine. A sum of real values would round at every term, and so land on either side of a tie.
"""

from collections.abc import Sequence

import numpy as np

from armviz.core.inference.site import Site
from armviz.core.inference.workload import encoding_written, encodings_read
from armviz.core.tensors.dtypes import QUANTIZED, Array
from armviz.core.tensors.quantization import encode, step_decoder
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.vectors import as_row
from armviz.layers._rules.fused_activation import BOUNDS, is_implied

_LARGEST = 1e30
"""Of a divisor and its inverse. A file's scales may be anything, even 0."""


class StepSums:
    """A layer's workload from the steps of its inputs to those of its output, not yet rounded."""

    def __init__(self, site: Site, output: TensorInfo, divisor: Array) -> None:
        self.divisor = divisor
        """How many units of a sum make one step: a number, or one for each of the last axis."""
        self.layer, self.bounds = site.layer, None
        """The layer without its fused activation, and the real bounds of that."""
        self._row = as_row(divisor, site.output.size or divisor.size) if divisor.ndim else divisor
        self._ends = None
        if activation := getattr(site.layer, "fused_activation", None):
            self.layer = site.layer.replace(fused_activation=None)
            if not is_implied(activation, output):
                self.bounds = BOUNDS[activation]
                self._ends = step_decoder(output)(encode(self.bounds, output))

    def __call__(self, site: Site, *steps: Array | None) -> Array:
        result = self.layer.compute(site, *steps)
        sums = np.asarray(result[0] if isinstance(result, list) else result)
        rows: Array = sums.reshape(-1, self._row.size) if self._row.ndim else sums[None]
        rows = np.divide(rows, self._row, out=rows if rows.flags.writeable else None)
        if self._ends is not None:
            rows.clip(*self._ends, out=rows)
        return rows.reshape(sums.shape)


def step_sums(site: Site, factors: Sequence[str], channels_last: bool = False) -> StepSums | None:
    """For a layer that adds up products of these slots' values, and perhaps a bias.

    None unless all are quantized. Arm NN's own dialect keeps CpuRef's sums of real values.
    """
    if site.output.dtype not in QUANTIZED or site.dialect.float32_arithmetic:
        return None
    others = dict(encodings_read(site))
    x, *weights = (others.pop(slot) for slot in factors)
    output, bias = encoding_written(site), others.pop("bias", None)
    if others or not site.layer.is_built_in() or not all(n.is_quantized for n in (x, *weights)):
        return None
    if any(n.is_per_axis for n in (x, output, *(() if channels_last else weights))):
        return None
    unit = np.multiply(x.scale, weights[0].scale if weights else 1)
    if bias and (abs(bias.scale - unit) > 1e-6 * unit).any():
        return None
    step = np.asarray(output.scale)
    if not step / _LARGEST < unit.min() <= unit.max() < step * _LARGEST:
        return None
    return StepSums(site, output, np.asarray(step / unit, np.float32))
