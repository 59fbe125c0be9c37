"""The inputs that a model is run on: files, stacks, folders, images or random values. Each is read on demand."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bitlane._data.columns import Column, InputReader, Settings, Source, npz_inputs
from bitlane._data.errors import reading, warn
from bitlane._data.images import ImageReader, Preprocessing, has_image_shape
from bitlane._data.metadata import read_metadata
from bitlane._errors import InputError
from bitlane._session import Session
from bitlane._tensors import Array, TensorInfo, is_quantized


class Samples:
    """Any number of threads may read at once."""

    def __init__(self, columns: Sequence[Column]) -> None:
        counts = [column.count for column in columns]
        if len(set(counts)) > 1:
            raise InputError(f"the inputs hold {counts} samples; expected the same number in each")
        self._columns = columns
        self.count = counts[0] if columns else 1
        self.stacked = any(column.stacked for column in columns)
        self.files = columns[0].files if columns else ()

    def name(self, row: int) -> str:
        return " ".join(column.name(row) for column in self._columns)

    def read(self, row: int) -> list[Array]:
        def one(column: Column) -> Array:
            with reading(column.name(row)):
                return column.read(row)

        return [one(column) for column in self._columns]


def input_readers(session: Session, settings: Settings) -> list[InputReader]:
    metadata, readers = read_metadata(session), []
    for position, info in enumerate(session.inputs):
        images = ImageReader(settings.preprocessing, info, metadata.input(position))
        # Beside an image, a model may take sizes or tokens, whose arrays must not be normalized as pixels.
        may_hold_pixels = len(session.inputs) == 1 or has_image_shape(info)
        own = settings if may_hold_pixels else replace(settings, preprocessing=Preprocessing())
        readers.append(InputReader(info, own, images))
    return readers


def from_sources(
    sources: Sequence[Source], session: Session, settings: Settings, not_samples: Sequence[Path] = ()
) -> Samples:
    """`not_samples` are files, such as labels, that may lie in a folder of samples."""
    infos, readers = session.inputs, input_readers(session, settings)
    if settings.quantize and not any(is_quantized(info) or info.dtype.kind == "f" for info in infos):
        warn("--quantize does nothing: the model's file gives its inputs no scale")
    if len(sources) == 1 and not isinstance(paths := sources[0], np.ndarray):
        if len(paths) == 1 and paths[0].suffix.lower() == ".npz":
            with reading(paths[0]):
                stacks = npz_inputs(paths[0], infos)
            return Samples([reader.stack_column(str(paths[0]), x) for reader, x in zip(readers, stacks, strict=True)])
        if len(paths) == len(infos):
            sources = [[path] for path in paths]
    if len(sources) != len(infos):
        expected = ", ".join(map(str, infos)) or "none"
        raise InputError(f"got {len(sources)} --input; expected one for each of the model's inputs: {expected}")
    return Samples([reader.column(source, not_samples) for reader, source in zip(readers, sources, strict=True)])


def random(infos: Sequence[TensorInfo], count: int = 1, seed: int = 0) -> Samples:
    def draw(position: int, row: int) -> Array:
        info, generator = infos[position], np.random.default_rng([seed, position, row])
        if info.dtype.kind in "fc":
            return np.asarray(generator.uniform(-1, 1, info.shape), info.dtype)
        # Wider integers are mostly indices and counts, which only small values suit.
        narrow = info.dtype.kind != "b" and info.dtype.itemsize <= 2
        low, high = (np.iinfo(info.dtype).min, np.iinfo(info.dtype).max) if narrow else (0, 1)
        return np.asarray(generator.integers(low, high, info.shape, endpoint=True), info.dtype)

    return Samples([Column(count, "random[{}]".format, partial(draw, i), count > 1) for i in range(len(infos))])
