# SPDX-License-Identifier: MIT
"""Makes network inputs of images."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png")


def photographs(folder: Path) -> list[Path]:
    """Returns the colour images in a folder."""
    paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
    return [path for path in paths if Image.open(path).mode == "RGB"]


def crops(paths: list[Path], count: int, folder: Path) -> list[Path]:
    """Saves `count` seeded crops of each image in `folder`."""
    random = np.random.default_rng(0)
    saved: list[Path] = []
    for path in paths:
        image = ImageOps.exif_transpose(Image.open(path))
        for margins in random.uniform(0, 0.15, (count, 4)):
            left, top, right, bottom = (int(one) for one in margins * (image.size * 2))
            saved.append(folder / f"crop-{len(saved)}.bmp")
            image.crop((left, top, image.width - right, image.height - bottom)).save(saved[-1])
    return saved


def pixels(path: Path, height: int, width: int, channels: int = 3) -> NDArray[np.uint8]:
    """Returns the image as an array of 1 x height x width x channels."""
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB" if channels == 3 else "L")
    return np.asarray(image.resize((width, height))).reshape(1, height, width, channels)


def planar(path: Path, side: int, imagenet: bool) -> NDArray[Any]:
    """Returns 1 x 3 x side x side floats, from 0 to 1 or normalised as for ImageNet."""
    values = pixels(path, side, side) / 255
    if imagenet:
        values = (values - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(values.transpose(0, 3, 1, 2), np.float32)
