"""Reads a tensor's values from the files that people keep them in."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from PIL.Image import DecompressionBombError

from bitlane._errors import InputError
from bitlane._tensors import Array, TensorInfo

RAW_SUFFIXES = (".bin", ".raw")
TEXT_SUFFIXES = (".txt", ".csv")
ARRAY_SUFFIXES = (".npy", *RAW_SUFFIXES, *TEXT_SUFFIXES)


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Turns what libraries raise over bad data into an InputError that names `source`."""
    try:
        yield
    except (
        ValueError,
        OverflowError,
        OSError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
        DecompressionBombError,
    ) as error:
        raise InputError(f"{source}: {getattr(error, 'strerror', None) or error}") from error


def open_npz(path: Path) -> np.lib.npyio.NpzFile:
    file: Any = path.open("rb")  # Some releases of NumPy declare that they take a text file.
    return np.lib.npyio.NpzFile(file, own_fid=True)


def read_array(path: Path, info: TensorInfo) -> Array:
    """A .npy file's array, or a flat array of `info`'s type. Only a text file is read into memory at once."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        mapped: Array = np.lib.format.open_memmap(path, "r")
        return mapped
    if suffix in RAW_SUFFIXES:
        return np.memmap(path, info.dtype, "r")
    if suffix in TEXT_SUFFIXES:
        return parse_numbers(path.read_text("utf-8-sig"), info)
    raise InputError(f"the suffix is {suffix!r}; expected one of {', '.join(ARRAY_SUFFIXES)}")


def parse_numbers(text: str, info: TensorInfo) -> Array:
    """Numbers between spaces, commas or brackets. Hexadecimal ones are bit patterns, so 0xFF is -1 in int8."""
    words = re.findall(r"[^\s,;\[\]{}]+", text)
    if info.dtype.kind == "f":
        return np.array(words, info.dtype)
    if all(word.lower().startswith("0x") for word in words):
        return convert(np.array([int(word, 16) for word in words], np.uint64), f"u{info.dtype.itemsize}").view(
            info.dtype
        )
    return convert(np.array([int(word) for word in words], np.int64), info.dtype)


def convert(integers: Array, dtype: DTypeLike) -> Array:
    """The same integers in another type, which must hold them."""
    converted = integers.astype(dtype)
    if (lost := integers[converted != integers]).size:
        raise InputError(f"holds {lost[0]}, which does not fit {converted.dtype}")
    return converted


def as_stack(array: Array, info: TensorInfo) -> Array:
    """A view with a first axis of samples. `array` is one sample or several, flat or shaped; axes of size 1 aside."""
    size = math.prod(info.shape)
    found, wanted = ([n for n in shape if n != 1] for shape in (array.shape, info.shape))
    if found == wanted:
        return array.reshape(1, *info.shape)
    if array.size and size and (found[1:] == wanted or (array.ndim == 1 and array.size % size == 0)):
        return array.reshape(-1, *info.shape)
    raise InputError(f"holds {array.dtype}{list(array.shape)}; expected {info}, or a stack of those")
