"""A checkpoint's `.npz` file: written whole or not at all, and read only if it is intact."""

from __future__ import annotations

import io
import os
import shutil
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 2

Path = str | os.PathLike[str]
Arrays = dict[str, NDArray[Any]]


def write(path: Path, arrays: Mapping[str, Any]) -> None:
    """Put the arrays at exactly `path`."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            _write_through(path, arrays)
        else:
            _replace(os.path.realpath(path), arrays)  # A symbolic link stays a link.
    except OSError as error:  # The message must name the user's file, not the draft.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


def _write_through(path: Path, arrays: Mapping[str, Any]) -> None:
    """A rename would put a file in the place of a pipe or a device."""
    buffer = io.BytesIO()  # A zip is written with seeks, which a pipe or a device cannot do.
    np.savez(buffer, **arrays)
    with open(path, "wb") as stream:
        stream.write(buffer.getbuffer())


def _replace(target: str, arrays: Mapping[str, Any]) -> None:
    draft = os.path.join(os.path.dirname(target), f".checkpoint-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())  # Otherwise a power cut could leave an empty file.
        if os.name == "posix":  # On Windows, a read-only draft could not be removed.
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
        try:
            os.replace(draft, target)
        except PermissionError as error:
            raise PermissionError(
                error.errno,
                "cannot replace a file that is write-protected or, on Windows, open. Close it "
                "(np.load keeps it open: use `with np.load(path) as arrays:`) or save elsewhere",
            ) from error
    finally:
        with suppress(OSError):
            os.remove(draft)


def read(file: BinaryIO) -> Arrays:
    """Every array of an intact checkpoint in a format that this version knows."""
    try:
        damaged = zipfile.ZipFile(file).testzip()
    except Exception as error:  # The kind of error depends on where the zip is damaged.
        raise ValueError(f"it is truncated, damaged or not an .npz file ({error})") from error
    if damaged:
        raise ValueError(f"it is damaged: {damaged} fails its checksum")
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if "format_version" not in archive.files:
            raise ValueError("it has no format_version, so nn.save did not write it")
        version = count(archive, "format_version", least=1)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"its format version {version} is newer than this library's {FORMAT_VERSION}: "
                "upgrade scalar-autograd"
            )
        return {key: entry(archive, key) for key in archive}


def entry(arrays: Mapping[str, Any], key: str) -> NDArray[Any]:
    """The array under `key`."""
    try:  # NumPy 1.24 would read the whole array to answer `key in arrays`.
        return np.asarray(arrays[key])
    except KeyError:
        raise ValueError(f"it has no {key}") from None
    except ValueError as error:
        raise ValueError(f"{key} is not a plain array, and load never unpickles") from error


def count(arrays: Mapping[str, Any], key: str, least: int = 0) -> int:
    """The whole number under `key`."""
    array = entry(arrays, key)
    if array.shape or array.dtype.kind not in "iu" or array < least:
        raise ValueError(f"{key} must be a whole number from {least} up, got {array}")
    return int(array)
