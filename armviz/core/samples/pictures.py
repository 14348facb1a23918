"""Fitting a picture to an input's size, layout, value range and quantization."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from armviz.core.budget import require_room
from armviz.core.choice import Choice
from armviz.core.errors import DataError
from armviz.core.tensors.dtypes import QUANTIZED, Array, DataType, stored_range
from armviz.core.tensors.quantization import decode, encode, round_away
from armviz.core.tensors.shapes import Shape, format_shape, is_known
from armviz.core.tensors.tensor import TensorInfo, frozen

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_CALIBRATION_SLACK = 0.1  # A model's range comes from sample data, which may miss the extremes.


class PixelRange(Choice):
    Auto = "Auto"  # 0..1 for floats, the whole stored range if quantized, else 0..255
    Bytes = "0..255"
    Unit = "0..1"
    Signed = "-1..1"
    MeanStd = "MeanStd"


class PictureAxes(NamedTuple):
    height: int
    width: int
    channels: int | None


def picture_axes(shape: Shape) -> PictureAxes | None:
    """Which axes would hold a picture, judged by where 1, 3 or 4 channels stand."""
    if shape is None or not 2 <= len(shape) <= 4:
        return None
    last = len(shape) - 1
    if len(shape) >= 3:
        first, final = shape[last - 2], shape[last]
        batched = len(shape) == 3 and first == 1
        if final in _MODES and (final == 3 or first != 3) and not batched:
            return PictureAxes(last - 2, last - 1, last)
        if first in _MODES:
            return PictureAxes(last - 1, last, last - 2)
    return PictureAxes(0, 1, None) if len(shape) == 2 and 1 not in shape else None


def shape_for_picture(wanted: Shape, pixels: Array, current: Shape) -> tuple[int, ...]:
    """`wanted` with its open sizes set: to the picture's, or else as they are now, or else to 1."""
    axes = picture_axes(wanted) or picture_axes(current)
    if axes is None or wanted is None or current is None:
        raise _no_room(current)
    own = {axes.height: pixels.shape[0], axes.width: pixels.shape[1]}
    return tuple(
        own.get(axis, current[axis] or 1) if size is None else size
        for axis, size in enumerate(wanted)
    )


def _no_room(shape: Shape) -> DataError:
    return DataError(
        "A picture needs a height, a width and 1, 3 or 4 channels, "
        f"but the input is {format_shape(shape)}."
    )


@cache
def stock_photo() -> Array:
    """The public-domain portrait of Grace Hopper that matplotlib ships, cropped square."""
    from PIL import Image

    package = find_spec("matplotlib")  # Importing it would take far longer than reading the photo.
    assert package is not None
    assert package.origin is not None
    path = Path(package.origin).with_name("mpl-data") / "sample_data" / "grace_hopper.jpg"
    with Image.open(path) as photo:
        return frozen(np.array(photo.convert("RGB").crop((0, 0, photo.width, photo.width))))


def fit_picture(
    pixels: Array,
    info: TensorInfo,
    pixel_range: PixelRange = PixelRange.Auto,
    mean: Sequence[float] = (0.0,),
    std: Sequence[float] = (1.0,),
) -> Array:
    """Stored values for `info` from 8-bit RGB or RGBA pixels, stretched to its size."""
    from PIL import Image

    shape, axes = info.shape, picture_axes(info.shape)
    if axes is None or not is_known(shape) or 0 in shape:
        raise _no_room(shape)
    require_room(shape, 4, "The picture")
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[-1] not in (3, 4):
        raise DataError("It has no picture. Upload one, or choose another sample.")
    mode = _MODES[1 if axes.channels is None else shape[axes.channels]]
    picture = Image.fromarray(pixels)
    if picture.mode == "RGBA" and mode != "RGBA":  # What is transparent shows white, as on a page.
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    size = (shape[axes.width], shape[axes.height])
    resized = picture.convert(mode).resize(size, Image.Resampling.BILINEAR)
    values = _in_range(np.atleast_3d(np.asarray(resized, np.float32)), info, pixel_range, mean, std)
    if axes.channels is None:
        values = values[..., 0]
    elif axes.channels < axes.height:
        values = values.transpose(2, 0, 1)
    if pixel_range is PixelRange.Auto and info.dtype in QUANTIZED:
        return np.broadcast_to(values, shape).astype(info.dtype.numpy, order="C")
    _check_holds(info, values, pixel_range)
    return np.array(encode(np.broadcast_to(values, shape), info), order="C")


def _check_holds(info: TensorInfo, values: Array, pixel_range: PixelRange) -> None:
    """Refuse a range that an integer input would truncate, or clamp by more than a little."""
    if info.dtype.numpy.kind not in "iu" or info.is_per_axis:
        return
    low, high = decode(np.array(stored_range(info.dtype)), info).tolist()
    slack = (high - low) * _CALIBRATION_SLACK if info.is_quantized else 0
    truncated = not info.is_quantized and pixel_range not in (PixelRange.Auto, PixelRange.Bytes)
    if truncated or values.min() < low - slack or values.max() > high + slack:
        kind = "real values" if info.is_quantized else "whole numbers"
        raise DataError(
            f"The range {pixel_range} gives {values.min():.3g}..{values.max():.3g}, but {info} "
            f"holds {kind} in {low:.3g}..{high:.3g}. Choose another range."
        )


def _in_range(
    pixels: Array,
    info: TensorInfo,
    pixel_range: PixelRange,
    mean: Sequence[float],
    std: Sequence[float],
) -> Array:
    if pixel_range is PixelRange.Auto:
        if info.dtype in QUANTIZED or info.dtype is DataType.Signed8:
            low, high = stored_range(info.dtype)
            return round_away(pixels * ((high - low) / 255)) + low
        pixel_range = PixelRange.Bytes if info.dtype.numpy.kind in "iu" else PixelRange.Unit
    if pixel_range is PixelRange.Bytes:
        return pixels
    if pixel_range is PixelRange.Signed:
        return pixels / 127.5 - 1
    if pixel_range is PixelRange.Unit:
        return pixels / 255
    channels = pixels.shape[-1]
    if {len(mean), len(std)} - {1, channels} or 0 in std:
        raise DataError(
            f"mean and std need one value, or one for each of {channels} channels, and std "
            f"cannot be 0, but they are {list(mean)} and {list(std)}."
        )
    return (pixels / 255 - np.array(mean, np.float32)) / np.array(std, np.float32)
