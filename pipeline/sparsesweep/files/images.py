"""PNG, JPEG and TIFF images, as matrices of grey levels."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

_LUMA = np.array([299, 587, 114], np.int32)  # thousandths of red, green and blue, after ITU-R 601


def read_image(file: Path) -> Any:
    """Grey levels from 0 (black) to 1, as a viewer shows them: upright, and on a white ground.

    A TIFF of floats, or of signed or 32-bit integers, has no white, and keeps its values.
    """
    try:
        with Image.open(file, formats=["PNG", "JPEG", "TIFF"]) as opened:
            # A camera's JPEG may have further frames, but they are previews of the first.
            if opened.format != "MPO" and (pages := getattr(opened, "n_frames", 1)) > 1:
                raise ValueError(f"it holds {pages} images; save the one that you want alone")
            image = ImageOps.exif_transpose(opened) or opened
            if image.mode.startswith("I;16"):
                return np.asarray(image) / (2**16 - 1)
            if image.mode in ("I", "F"):
                return np.asarray(image)
            pixels = np.asarray(image.convert("RGBA"))
    except Image.DecompressionBombError as error:
        raise ValueError(f"it is too large: {error}") from None
    grey, opacity = pixels[..., :3] @ _LUMA / (255 * _LUMA.sum()), pixels[..., 3] / 255
    return opacity * grey + (1 - opacity)
