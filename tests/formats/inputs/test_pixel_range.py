"""A range for pixels is never silently ignored."""

import io

import numpy as np
import pytest
from PIL import Image

import armviz as av
from armviz.core.errors import UsageError

INFO = av.TensorInfo((1, 2, 2, 3))
PIXELS = np.full((2, 2, 3), 255, np.uint8)


@pytest.mark.parametrize("options", [{"pixel_range": "-1..1"}, {"mean": np.zeros(3)}, {"std": 2}])
def test_range_for_an_array_or_a_tensor_file_is_an_error(options):
    array = PIXELS.astype(np.float32)
    np.save(file := io.BytesIO(), array)
    for source in (array, file.getvalue(), array.tobytes()):
        with pytest.raises(UsageError, match="apply to an image, but this data is an array"):
            av.read_input(source, INFO, **options)


def test_the_advice_of_that_error_works():
    assert (av.read_input(Image.fromarray(PIXELS), INFO, "-1..1") == 1).all()
