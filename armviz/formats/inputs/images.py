"""Image files as people have them, reduced to upright 8-bit RGB or RGBA pixels."""

import io

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from armviz.core.errors import DataError
from armviz.core.tensors.dtypes import Array

# Pillow knows more, but some of those (EPS) are programs, which it would hand to an interpreter.
_FORMATS = {"AVIF", "BMP", "GIF", "HEIF", "JPEG", "JPEG2000", "MPO", "PNG", "PPM", "TIFF", "WEBP"}


def decode_image(content: bytes) -> Array | None:
    """The pixels of an image file's first frame. None if it is no image."""
    try:
        with Image.open(io.BytesIO(content)) as image:
            if image.format not in _FORMATS:
                raise DataError(f"{image.format} images are not read. Convert it to PNG.")
            return pixels_of(image)
    except DataError:
        raise
    except UnidentifiedImageError:
        return None
    except Exception as error:  # Pillow's decoders raise a dozen unrelated types.
        raise DataError(f"The image cannot be decoded: {str(error).rstrip('.')}.") from None


def pixels_of(image: Image.Image) -> Array:
    upright = ImageOps.exif_transpose(image)
    if upright.mode[0] in "IF":
        upright = _to_eight_bits(upright, image.format)
    return np.asarray(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))


def _to_eight_bits(image: Image.Image, file_format: str | None) -> Image.Image:
    """Scale wide or float grey, which Pillow's own conversion would clip."""
    levels = np.asarray(image)
    low, high = levels.min(), levels.max()
    if image.mode == "F":
        white, least = 1, 0
    elif image.mode == "I" and file_format != "PPM":  # 32-bit levels have no agreed white.
        white, least = (255, 0) if high <= 255 else (65535, 4096)
    else:
        white, least = 65535, 256
    if not 0 <= low <= high <= white or 0 < high < least:
        raise DataError(
            f"The image's levels are {low}..{high}, but 0 to {white} would be black to white. "
            "Scale them, and pass an array."
        )
    grey = Image.fromarray(np.rint(levels * np.float32(255 / white)).astype(np.uint8))
    if (clear := image.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(levels != clear))
    return grey
