"""The inputs that a command runs a model on: files, stacks, folders, images or random values."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from bitlane._cli import options
from bitlane._cli.arrays import ARRAY_SUFFIXES, as_stack, open_npz, read_array, reading
from bitlane._errors import InputError
from bitlane._tensors import Array, TensorInfo, is_quantized


@dataclass(frozen=True)
class Column:
    """One input's value for each sample, read when it is asked for."""

    count: int
    name: Callable[[int], str]
    read: Callable[[int], Array]
    stacked: bool  # Whether the results get a leading axis of samples.


class Samples:
    def __init__(self, columns: Sequence[Column]) -> None:
        counts = [column.count for column in columns]
        if len(set(counts)) > 1:
            raise InputError(f"the inputs hold {counts} samples; expected the same number in each")
        self._columns = columns
        self.count = counts[0] if columns else 1
        self.stacked = any(column.stacked for column in columns)

    def name(self, row: int) -> str:
        return " ".join(column.name(row) for column in self._columns)

    def read(self, row: int) -> list[Array]:
        def one(column: Column) -> Array:
            with reading(column.name(row)):
                return column.read(row)

        return [one(column) for column in self._columns]


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("inputs").add_argument
    add(
        "--input",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="once for each input, in order: a .npy, .bin, .raw, .txt or .csv file with one sample or a stack, an "
        "image, or a folder of those; or one .npz file for all inputs",
    )
    add("--quantize", action="store_true", help="quantize float values for a quantized input")
    add(
        "--pixel-range",
        type=options.real,
        nargs=2,
        metavar=("BLACK", "WHITE"),
        help="the real values of an image's darkest and lightest pixels (default: all of an 8-bit type, else 0 and 1)",
    )


def from_files(args: argparse.Namespace, infos: Sequence[TensorInfo]) -> Samples:
    paths: list[Path] = args.input
    if len(paths) == 1 and paths[0].suffix.lower() == ".npz":
        with reading(paths[0]):
            arrays = npz_inputs(paths[0], infos)
        return Samples([stack_column(args, paths[0], *pair) for pair in zip(arrays, infos, strict=True)])
    if len(paths) != len(infos):
        expected = ", ".join(map(str, infos)) or "none"
        raise InputError(f"got {len(paths)} --input; expected one for each of the model's inputs: {expected}")
    return Samples([path_column(args, *pair) for pair in zip(paths, infos, strict=True)])


def random(infos: Sequence[TensorInfo], count: int = 1, seed: int = 0) -> Samples:
    def draw(position: int, row: int) -> Array:
        info, generator = infos[position], np.random.default_rng([seed, position, row])
        if info.dtype.kind == "f":
            return np.asarray(generator.uniform(-1, 1, info.shape), info.dtype)
        # Wider integers are mostly indices and counts, which only small values suit.
        narrow = info.dtype.kind != "b" and info.dtype.itemsize <= 2
        low, high = (np.iinfo(info.dtype).min, np.iinfo(info.dtype).max) if narrow else (0, 1)
        return np.asarray(generator.integers(low, high, info.shape, endpoint=True), info.dtype)

    return Samples([Column(count, "random[{}]".format, partial(draw, i), count > 1) for i in range(len(infos))])


def first_or_random(args: argparse.Namespace, infos: Sequence[TensorInfo]) -> list[Array]:
    return (from_files(args, infos) if args.input else random(infos)).read(0)


def npz_inputs(path: Path, infos: Sequence[TensorInfo]) -> list[Array]:
    with open_npz(path) as archive:
        names, positions = [info.name for info in infos], range(len(infos))
        for keys in (names, [f"in{i}" for i in positions], [f"arr_{i}" for i in positions]):
            if set(keys) <= set(archive):
                return [np.asarray(archive[key]) for key in keys]
        if len(archive) == len(infos) == 1:
            return [np.asarray(array) for array in archive.values()]
        raise InputError(f"holds {list(archive)}; expected {names}, or in0, in1 and so on")


def path_column(args: argparse.Namespace, path: Path, info: TensorInfo) -> Column:
    with reading(path):
        if path.is_dir():
            files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
            if not files:
                raise InputError("the folder holds no files")
            return Column(len(files), lambda row: str(files[row]), lambda row: one_sample(args, files[row], info), True)
        array = read_file(args, path, info)
    return stack_column(args, path, array, info)


def stack_column(args: argparse.Namespace, path: Path, array: Array, info: TensorInfo) -> Column:
    with reading(path):
        stack = as_stack(array, info)
        typed(args, stack[:0], info)  # A wrong type is the file's fault, not one sample's.
    stacked = len(stack) > 1 or array.shape == (1, *info.shape)
    name = (lambda row: f"{path}[{row}]") if stacked else (lambda _: str(path))
    return Column(len(stack), name, lambda row: typed(args, stack[row, ...], info), stacked)


def one_sample(args: argparse.Namespace, path: Path, info: TensorInfo) -> Array:
    stack = as_stack(read_file(args, path, info), info)
    if len(stack) > 1:
        raise InputError(f"holds {len(stack)} samples; expected one in each file of a folder")
    return typed(args, stack[0, ...], info)


def read_file(args: argparse.Namespace, path: Path, info: TensorInfo) -> Array:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return npz_inputs(path, [info])[0]
    if suffix not in ARRAY_SUFFIXES:
        return read_image(path, info, args.pixel_range)
    real = args.quantize and is_quantized(info)
    return read_array(path, replace(info, dtype=np.dtype(np.float32)) if real else info)


def typed(args: argparse.Namespace, array: Array, info: TensorInfo) -> Array:
    if array.dtype.name == info.dtype.name or array.dtype.kind == info.dtype.kind == "f":
        return np.asarray(array, info.dtype)
    can_quantize = array.dtype.kind == "f" and is_quantized(info)
    if can_quantize and args.quantize:
        return info.quantize(array)
    raise InputError(f"holds {array.dtype.name}; expected {info}{', or pass --quantize' if can_quantize else ''}")


def read_image(path: Path, info: TensorInfo, pixel_range: Sequence[float] | None) -> Array:
    """The picture, upright and stretched to the input's height and width."""
    with Image.open(path) as image:
        channel_axis = next((axis for axis in (3, 1) if len(info.shape) == 4 and info.shape[axis] in (1, 3)), None)
        if channel_axis is None or info.shape[0] != 1:
            raise InputError(f"an image needs an input of 1 or 3 channels, as NHWC or NCHW; the model has {info}")
        if image.mode.startswith(("I", "F")):
            raise InputError(f"the image has mode {image.mode}; expected 8 bits to a channel")
        height, width = info.shape[1:3] if channel_axis == 3 else info.shape[2:]
        upright = (ImageOps.exif_transpose(image) or image).convert("RGB" if info.shape[channel_axis] == 3 else "L")
        resized = np.asarray(upright.resize((width, height), Image.Resampling.BILINEAR), np.int32)
    pixels = np.moveaxis(resized.reshape(1, height, width, -1), 3, channel_axis)
    if pixel_range is None and info.dtype.name in ("int8", "uint8"):
        return (pixels + np.iinfo(info.dtype).min).astype(info.dtype)
    black, white = pixel_range or (0, 1)
    real = black + pixels * ((white - black) / 255)
    return real.astype(np.float32) if info.dtype.kind == "f" else info.quantize(real)
