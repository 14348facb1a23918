"""Image files as people have them, reduced to upright 8-bit RGB or RGBA pixels."""

import io

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from armviz.core.dtypes import Array
from armviz.core.errors import DataError

# Pillow knows more, but some of those (EPS) are programs, which it would hand to an interpreter.
_FORMATS = {"AVIF", "BMP", "GIF", "HEIF", "JPEG", "JPEG2000", "MPO", "PNG", "PPM", "TIFF", "WEBP"}


def decode_image(content: bytes) -> Array:
    """The pixels of an image file; of its first frame, if it has several."""
    try:
        with Image.open(io.BytesIO(content)) as image:
            if image.format not in _FORMATS:
                raise DataError(f"{image.format} images are not read. Convert it to PNG.")
            return pixels_of(image)
    except DataError:
        raise
    except UnidentifiedImageError:
        raise DataError("It is not an image, a .npy or a .npz file.") from None
    except Exception as error:  # Pillow's decoders raise a dozen unrelated types.
        raise DataError(f"The image cannot be decoded: {str(error).rstrip('.')}.") from None


def pixels_of(image: Image.Image) -> Array:
    upright = ImageOps.exif_transpose(image)
    if upright.mode[0] in "IF":
        upright = _to_eight_bits(upright)
    return np.asarray(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale 16-bit or float grey, which Pillow's own conversion would clip."""
    levels = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if not 0 <= levels.min() <= levels.max() <= white:
        raise DataError(
            f"The image's levels are {levels.min()}..{levels.max()}, but 0..{white} is needed. "
            "Scale them, and pass an array."
        )
    grey = Image.fromarray(np.rint(levels * np.float32(255 / white)).astype(np.uint8))
    if (clear := image.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(levels != clear))
    return grey
