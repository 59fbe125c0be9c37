"""Matches the tensors that another runtime or a device dumped with a model's."""

import zipfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bitlane._cli import dump_entries, results
from bitlane._cli.dump_entries import Entry
from bitlane._cli.dump_writing import archive_keys, file_stem, plain_name
from bitlane._data.arrays import RAW_SUFFIXES, TEXT_SUFFIXES, as_stack, convert, map_file, unsized_axes
from bitlane._data.errors import reading, warn
from bitlane._debug import in_parts, traced_tensors
from bitlane._errors import InputError
from bitlane._session import Session
from bitlane._tensors import Array, TensorInfo, is_quantized

CHECKSUM_SUFFIXES = (".crc32", *TEXT_SUFFIXES)
_TRACES = ("trace.npz", "trace", "trace.crc32")  # What `run --trace` saves, and `compare` reads.


@dataclass
class Dump:
    """By tensor index, with a leading axis of calls."""

    values: dict[int, Array] = field(default_factory=dict)
    checksums: dict[int, Array] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)  # Entries that name no traced tensor, such as weights.
    failed_calls: set[int] = field(default_factory=set)  # `run` could not read these samples, and left zeros.

    def __contains__(self, info: TensorInfo) -> bool:
        return info.index in self.values or info.index in self.checksums


def read_dump(path: Path, session: Session, *, only_inputs: bool = False) -> Dump:
    """With `only_inputs`, they may have any size that the model leaves open."""
    dump, infos = Dump(), traced_tensors(session)
    saved = {file.relative_to(path).parts[0] for file in results.saved_files(path)} if path.is_dir() else set()
    # A device's folder may hold a tensor that is called out0, among others.
    others = (file for file in path.glob("*") if file.suffix in (".npy", *RAW_SUFFIXES) and file.name not in saved)
    is_run = "out0.npy" in saved and (not saved.isdisjoint(_TRACES) or not any(others))
    for source in [path / name for name in _TRACES if name in saved][:1] if is_run else [path]:
        with reading(source), ExitStack() as files:
            _read(source, infos, session.inputs if only_inputs else None, dump, files)
    if is_run and not only_inputs:
        _add_outputs(path, session.outputs, dump)
    if is_run or path.name in _TRACES:
        with reading(path):
            dump.failed_calls = results.failed_rows(path if is_run else path.parent)
    if not dump.values and not dump.checksums and not only_inputs:
        example = f', such as "{infos[-1].name}" or {infos[-1].index}' if infos else ""
        raise InputError(f"{path}: matches no tensor: it holds {dump.ignored[:3]}; expected names or indices{example}")
    return dump


def _read(
    path: Path, infos: Sequence[TensorInfo], only: Sequence[TensorInfo] | None, dump: Dump, files: ExitStack
) -> None:
    are_checksums = path.is_file() and path.suffix.lower() in CHECKSUM_SUFFIXES
    entries: list[Entry]
    if path.is_dir():
        entries = list(dump_entries.folder_entries(path))
    elif path.suffix.lower() == ".npz":
        entries = list(dump_entries.archive_entries(files.enter_context(zipfile.ZipFile(path)), infos))
    else:
        entries = list(dump_entries.checksum_entries(path) if are_checksums else dump_entries.micro_entries(path))
    tensors = tensors_by_key([key for key, _ in entries], infos)
    for key, read in entries:
        if (info := tensors.get(key)) is None:
            dump.ignored.append(str(key))
        elif only is None or info in only:
            with reading(key if isinstance(key, str) else f"tensor {key}"):
                if info in dump:
                    raise InputError(f"another entry also stands for {info}")
                if are_checksums:
                    dump.checksums[info.index] = read(info)
                else:
                    prefer_open = only is not None and bool(unsized_axes(info))
                    dump.values[info.index] = as_stack(typed(read(info), info), info, prefer_open=prefer_open)


def _add_outputs(folder: Path, outputs: Sequence[TensorInfo], dump: Dump) -> None:
    """out0.npy and so on. They go by position, and may be dequantized."""
    for position, info in enumerate(outputs):
        if (path := folder / f"out{position}.npy").exists() and info.index not in dump.checksums:
            with reading(path):
                array = map_file(path, info.dtype)
                if array.dtype.kind == "f" and is_quantized(info):
                    real, array = array, info.quantize(array)
                    if not np.array_equal(info.dequantize(array), real):
                        raise InputError(f"holds real values that {info} cannot take; expected its integers")
                traced = in_parts(info)
                if array.dtype.kind == "c":
                    array = np.stack([array.real, array.imag], axis=-1)
                stack = as_stack(typed(array, traced), traced)
                if not np.array_equal(dump.values.setdefault(info.index, stack), stack, traced.dtype.kind == "f"):
                    raise InputError("differs from the trace beside it; expected the files of one run")


def tensors_by_key(keys: Sequence[str | int], infos: Sequence[TensorInfo]) -> dict[str | int, TensorInfo]:
    """A key may be one tensor's name and another's index. The spelling that fits most keys decides, or else names."""
    by_index = {info.index: info for info in infos}
    in_archive = dict(zip(by_index, archive_keys(list(by_index.values())), strict=True))
    spellings: list[Callable[[TensorInfo], str]] = [
        lambda info: info.name,
        lambda info: in_archive[info.index],
        file_stem,
        lambda info: str(info.index),
        lambda info: info.name.replace("/", "_"),
        lambda info: plain_name(info.name),
    ]
    readings: list[dict[str, TensorInfo]] = []
    for spell in spellings:
        bearers = defaultdict(list)
        for info in infos:
            bearers[spell(info)].append(info)
        found = {
            key: bearers.get(key) or bearers.get(key.lstrip("0") or "0", []) for key in keys if isinstance(key, str)
        }
        readings.append({key: candidates[0] for key, candidates in found.items() if len(candidates) == 1})
    as_names, as_indices = readings[0], readings[3]
    if len(as_names) == len(as_indices) == max(map(len, readings)) and as_names.keys() == as_indices.keys():
        for key in [key for key in as_names if as_names[key] != as_indices[key]][:1]:
            warn(f'"{key}" is taken as a name, not an index; "{file_stem(as_indices[key])}" would be the index')
    tensors: dict[str | int, TensorInfo] = {
        key: by_index[key] for key in keys if key in by_index and isinstance(key, int)
    }
    for matches in sorted(readings, key=len, reverse=True):
        for key, info in matches.items():
            tensors.setdefault(key, info)
    return tensors


def typed(array: Array, info: TensorInfo) -> Array:
    if array.dtype.kind == info.dtype.kind == "f":
        return np.asarray(array, info.dtype)
    if array.dtype.kind in "biu" and info.dtype.kind in "biu":
        return convert(array, info.dtype)
    raise InputError(f"holds {array.dtype.name}; expected {info}")
