"""Where LiteRT's integer kernels approximate: the bounds that docs/formats.md lists."""

import numpy as np
import pytest

import armviz as av
from tests.support.tflite_models import (
    COARSE_STEPS,
    const,
    litert_outputs,
    one_operator,
    options,
    quantized,
)

OPTIONS = {
    "SOFTMAX": options("Softmax", beta=1),
    "RESIZE_BILINEAR": options("ResizeBilinear", half_pixel_centers=True),
}


def steps_between(a, b):
    return np.abs(a.astype(int) - b).max()


@pytest.mark.parametrize("reach", [2, 8, 32])
@pytest.mark.parametrize(("name", "dtype"), COARSE_STEPS)
def test_armviz_follows_the_float_kernel_and_litert_stays_within_its_bound(name, dtype, reach):
    limits = np.iinfo(dtype)
    low = 1 if name == "RSQRT" else limits.min
    stored = np.random.default_rng(0).integers(low, limits.max, (1, 16, 16, 12), dtype, True)
    x = quantized(stored, 2 * reach / 2**limits.bits, (limits.min + limits.max + 1) // 2)
    fixed = {"LOG_SOFTMAX": (1 / 16, limits.max), "SOFTMAX": (2**-15, 0), "TANH": (2**-15, 0)}
    output = av.TensorInfo(None, x.info.dtype, *fixed.get(name, (x.info.scale, x.info.offset)))
    others = [const(np.int32([37, 23]))] if name == "RESIZE_BILINEAR" else []

    model = one_operator(name, x, *others, outputs=output, options=OPTIONS.get(name))
    in_floats = one_operator(
        name, av.dequantize(stored, x.info), *others, options=OPTIONS.get(name)
    )
    actual = av.load(model[0]).run(model[1])["y0"]
    assert steps_between(actual, av.quantize(litert_outputs(*in_floats)["y0"], output)) <= 1
    assert steps_between(actual, litert_outputs(*model)["y0"]) <= COARSE_STEPS[name, dtype]
