"""Reads the samples of one input, from a file, a stack or a folder."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bitlane._data import arrays
from bitlane._data.errors import counted, reading, warn
from bitlane._data.folders import by_value, files_below, list_folder, sort_out
from bitlane._data.headers import LABEL_COLUMNS
from bitlane._data.images import ImageReader, Preprocessing, gives_real_values, standardizes
from bitlane._data.text import check_layout, read_numbers
from bitlane._errors import InputError
from bitlane._tensors import Array, TensorInfo, is_quantized

# The samples of one input: a stack, one file or folder, or the several that a shell's pattern matched.
Source = Array | Sequence[Path]


@dataclass(frozen=True)
class Settings:
    quantize: bool = False  # Take real values for a quantized input.
    consecutive: bool = False  # The samples are the calls of a stream.
    preprocessing: Preprocessing = field(default_factory=Preprocessing)


@dataclass(frozen=True)
class Column:
    """One input's value for each sample."""

    count: int
    name: Callable[[int], str]
    read: Callable[[int], Array]
    stacked: bool  # Whether the results get a leading axis of samples.
    files: Sequence[str] = ()  # If each sample has its own.


class InputReader:
    """Reads one of a model's inputs from wherever its samples are."""

    def __init__(self, info: TensorInfo, settings: Settings, images: ImageReader) -> None:
        self._info, self._settings, self._images = info, settings, images
        self._prefer_open = bool(arrays.unsized_axes(info)) and not settings.consecutive

    def column(self, source: Source, not_samples: Sequence[Path]) -> Column:
        if isinstance(source, np.ndarray):
            return self.stack_column("data", source)
        path = source[0]
        with reading(path):
            if len(source) > 1 or path.is_dir():
                files = self.without_notes(_sample_files(source, not_samples))
                return self.files_column(sorted(files, key=by_value) if self._settings.consecutive else files)
            if _is_image(path):
                image = self._image(path)
                return Column(1, lambda _: str(path), lambda _: image, False, [str(path)])
            stack = self._read(path)
        return self.stack_column(str(path), stack)

    def without_notes(self, files: list[str]) -> list[str]:
        """Among images, a text file that holds no sample is a caption or an annotation, and no damaged sample."""
        texts = [file for file in files if file.lower().endswith(arrays.TEXT_SUFFIXES)]
        if not texts or 2 * sum(_is_image(Path(file)) for file in files) < len(files):
            return files
        notes = {file for file in texts if not self._holds_sample(file)}
        if notes:
            warn(f"left out {counted(len(notes), 'text file')} without a sample among the images, such as {min(notes)}")
        return [file for file in files if file not in notes]

    def files_column(self, files: Sequence[str]) -> Column:
        return Column(len(files), files.__getitem__, lambda row: self._one_sample(Path(files[row])), True, files)

    def stack_column(self, name: str, array: Array | list[Array]) -> Column:
        with reading(name):
            stack = (
                array if isinstance(array, list) else arrays.as_stack(array, self._info, prefer_open=self._prefer_open)
            )
            self._check_type(stack[0].dtype)  # A wrong type is the file's fault, not one sample's.
        stacked = len(stack) > 1 or np.shape(array) == (1, *np.shape(stack[0]))
        rows_between_releases = 1 + arrays.MEMORY_BYTES // max(1, stack[0].nbytes)

        def read(row: int) -> Array:
            if row % rows_between_releases == 0:
                arrays.release_pages(stack[0])
            return self._typed(np.asarray(stack[row]))

        return Column(len(stack), (lambda row: f"{name}[{row}]") if stacked else (lambda _: name), read, stacked)

    def _holds_sample(self, file: str) -> bool:
        try:
            with reading(file):
                self._one_sample(Path(file))
        except InputError:
            return False
        return True

    def _image(self, path: Path) -> Array:
        _check_link(path)
        return self._images(path)

    def _one_sample(self, path: Path) -> Array:
        if _is_image(path):
            return self._image(path)
        array = self._read(path)
        stack = array if isinstance(array, list) else arrays.as_stack(array, self._info, prefer_open=True)
        if len(stack) > 1:
            raise InputError(f"holds {len(stack)} samples; expected one in each of several files")
        self._check_type(stack[0].dtype)
        return self._typed(np.array(stack[0]))

    def _read(self, path: Path) -> Array | list[Array]:
        """The file's array, or its samples if their sizes are open and it has one in each row."""
        _check_link(path)
        suffix, info = path.suffix.lower(), self._info
        if suffix == ".npz":
            return npz_inputs(path, [info])[0]
        if standardizes(self._settings.preprocessing):
            info = replace(info, dtype=np.dtype(np.uint8 if suffix in arrays.RAW_SUFFIXES else np.float32))
        elif self._settings.quantize and is_quantized(info):
            info = replace(info, dtype=np.dtype(np.float32))
        if suffix not in arrays.TEXT_SUFFIXES:
            return arrays.map_file(path, info.dtype)
        size = math.prod(info.shape)
        numbers = read_numbers(path, info, keep_rows=self._prefer_open and size == 1)
        if numbers.row_ends and max(numbers.widths) > 1 and numbers.rows > 1:
            rows = np.split(numbers.values, numbers.row_ends[:-1])
            return [arrays.as_stack(row, info, prefer_open=True)[0] for row in rows]
        if not numbers.row_ends:
            check_layout(numbers, info)
        return numbers.values

    def _holds_pixels(self, dtype: np.dtype[np.generic]) -> bool:
        steps = self._settings.preprocessing
        return standardizes(steps) or (gives_real_values(steps) and dtype == np.uint8 != self._info.dtype)

    def _check_type(self, dtype: np.dtype[np.generic]) -> None:
        info, steps = self._info, self._settings.preprocessing
        if dtype.kind in "iuf" and self._holds_pixels(dtype):
            return
        if steps.resize or steps.crop or steps.bgr:
            warn(f"the samples of {info} are not all images, and only images are resized, cropped or reordered")
        if steps.pixel_range is not None:
            warn(f"--pixel-range leaves the values for {info} as they are; with --std 1 they would count as pixels")
        # int64 is what NumPy gives when nobody chose a type. Another type was chosen, and probably for another input.
        can_quantize = dtype.kind == "f" and is_quantized(info)
        if dtype.name in (info.dtype.name, "int64") or (dtype.kind in "fc" and dtype.kind == info.dtype.kind):
            return
        if not (can_quantize and self._settings.quantize):
            hint = ", or pass --pixel-range if they are pixels" if dtype == np.uint8 else ""
            raise InputError(f"holds {dtype.name}; expected {info}{', or pass --quantize' if can_quantize else hint}")

    def _typed(self, array: Array) -> Array:
        info = self._info
        if self._holds_pixels(array.dtype):
            return self._images.from_pixels(array)
        if array.dtype == info.dtype or info.dtype.kind in "fc" or array.dtype.name == info.dtype.name:
            return np.asarray(array, info.dtype)
        if self._settings.quantize and is_quantized(info):
            return info.quantize(array)
        return arrays.convert(array, info.dtype)


def npz_inputs(path: Path, infos: Sequence[TensorInfo]) -> list[Array]:
    with arrays.open_npz(path) as archive:
        names, positions = [info.name for info in infos], range(len(infos))
        others = [key for key in archive if len(archive) == 1 or key not in {*LABEL_COLUMNS, "y"}]
        for keys in (names, [f"in{i}" for i in positions], [f"arr_{i}" for i in positions]):
            if set(keys) <= set(archive):
                return [arrays.npz_member(archive, key) for key in keys]
        if len(others) == len(infos) == 1:
            return [arrays.npz_member(archive, others[0])]
        raise InputError(f"holds {list(archive)}; expected {names}, or in0, in1 and so on")


def _sample_files(paths: Sequence[Path], not_samples: Sequence[Path]) -> list[str]:
    """The files among the paths or in the one folder; if there are none, those of its subfolders."""
    files, folders = list_folder(paths[0]) if len(paths) == 1 else sort_out(paths)
    for other in not_samples:
        files = [file for file in files if not (file.endswith(other.name) and Path(file).resolve() == other.resolve())]
    if files and folders:
        warn(f"left out {counted(len(folders), 'folder')} beside the samples, such as {folders[0]}")
    if not (files := files or [file for folder in folders for file in files_below(folder)]):
        raise InputError("the folder holds no samples")
    return files


def _is_image(path: Path) -> bool:
    return path.suffix.lower() not in (*arrays.ARRAY_SUFFIXES, ".npz")


def _check_link(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise InputError(f"is a link to {os.fspath(path.readlink())}, which does not exist")
