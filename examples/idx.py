"""Reading the four IDX files that MNIST and Fashion-MNIST come in, gzipped or not."""

import gzip
import math
import struct
import warnings
import zlib
from pathlib import Path

import numpy as np

_HEADERS = {"images": b"\0\0\x08\x03", "labels": b"\0\0\x08\x01"}  # bytes, in 3 or 1 dimensions


def read_folder(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Training images and labels, then test images and labels. An image is a row of 784 bytes.

    Raises:
        ValueError: A file is missing, damaged or in another's place. The message names it.
    """
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    train, test = _read_part(folder, "train"), _read_part(folder, "t10k")
    if len(test[1]) > len(train[1]):
        warnings.warn(
            f"{folder} has {len(train[1])} training images but {len(test[1])} test images: "
            "are the train and t10k files swapped?",
            stacklevel=2,
        )
    return *train, *test


def _read_part(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    image_file = _find(folder, f"{part}-images-idx3-ubyte")
    label_file = _find(folder, f"{part}-labels-idx1-ubyte")
    images, labels = _read(image_file, "images"), _read(label_file, "labels")
    if images.shape[1:] != (28, 28):
        raise ValueError(f"{image_file} has images of shape {images.shape[1:]}, not (28, 28)")
    if len(images) != len(labels):
        raise ValueError(
            f"{image_file} has {len(images)} images, but {label_file} has {len(labels)} labels: "
            "are the train and t10k files mixed up?"
        )
    if not len(labels):
        raise ValueError(f"{image_file} has no images")
    if labels.max() > 9:
        raise ValueError(f"{label_file} has label {labels.max()}, but the classes are 0 to 9")
    return images.reshape(-1, 784), labels


def _find(folder: Path, name: str) -> Path:
    for stem in name, name.replace("-idx", ".idx"):  # unzipping gives the second spelling
        for path in folder / stem, folder / f"{stem}.gz":
            if path.is_file():
                return path
    raise ValueError(f"{folder} has no {name} or {name}.gz")


def _read(path: Path, kind: str) -> np.ndarray:
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):  # not by its name: browsers unzip a download and keep .gz
        try:
            content = gzip.decompress(content)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is truncated or damaged: {error}") from error
    if not _HEADERS[kind].startswith(content[:4]):
        if content[:4] in _HEADERS.values():
            raise ValueError(f"{path} holds no {kind}: are the image and label files swapped?")
        raise ValueError(f"{path} is not an IDX file of {kind}")
    dimensions = _HEADERS[kind][-1]
    start = 4 + 4 * dimensions
    if len(content) < start:
        raise ValueError(f"{path} is truncated: it ends inside its header")
    shape = struct.unpack(f">{dimensions}I", content[4:start])
    size, expected = len(content) - start, math.prod(shape)
    if size != expected:
        raise ValueError(
            f"{path} is {'truncated' if size < expected else 'too long'}: {shape[0]} {kind} take "
            f"{expected} bytes, but it has {size}"
        )
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
