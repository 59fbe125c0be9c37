"""Reads the tensors that another runtime or a device dumped, and matches them with a model's."""

import re
import struct
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from bitlane._cli.arrays import ARRAY_SUFFIXES, as_stack, convert, open_npz, read_array, reading
from bitlane._cli.dump_writing import file_stem, plain_name
from bitlane._errors import InputError
from bitlane._flatbuffer import Table
from bitlane._tensors import Array, TensorInfo

CHECKSUM_SUFFIXES = (".crc32", ".txt", ".csv")

# What the dump calls a tensor, and a way to read it once the tensor is known.
Entry = tuple[str, Callable[[TensorInfo], Array]]


@dataclass
class Dump:
    """By tensor index, with a leading axis of calls."""

    values: dict[int, Array] = field(default_factory=dict)
    checksums: dict[int, Array] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)  # Entries that name no traced tensor, such as weights.

    def __contains__(self, info: TensorInfo) -> bool:
        return info.index in self.values or info.index in self.checksums


def read_dump(path: Path, infos: Sequence[TensorInfo]) -> Dump:
    dump, keys = Dump(), tensors_by_key(infos)
    only_checksums = path.is_file() and path.suffix.lower() in CHECKSUM_SUFFIXES
    with reading(path):
        for key, read in checksum_entries(path) if only_checksums else value_entries(path):
            info = keys.get(key) or keys.get(key.lstrip("0") or "0")
            if info is None:
                dump.ignored.append(key)
                continue
            with reading(key):
                if info in dump:
                    raise InputError(f"another entry also stands for {info}")
                if only_checksums:
                    dump.checksums[info.index] = read(info)
                else:
                    dump.values[info.index] = as_stack(typed(read(info), info), info)
        if not dump.values and not dump.checksums:
            example = f', such as "{infos[-1].name}" or {infos[-1].index}' if infos else ""
            raise InputError(f"matches no tensor: it holds {dump.ignored[:3]}; expected names or indices{example}")
    return dump


def tensors_by_key(infos: Sequence[TensorInfo]) -> dict[str, TensorInfo]:
    """Each spelling that fits exactly one tensor. A tensor's own name beats the others."""
    keys: dict[str, TensorInfo] = {}
    spellings: list[Callable[[TensorInfo], str]] = [
        lambda info: plain_name(info.name),
        lambda info: info.name.replace("/", "_"),
        lambda info: str(info.index),
        file_stem,
        lambda info: info.name,
    ]
    for spell in spellings:
        bearers = defaultdict(list)
        for info in infos:
            bearers[spell(info)].append(info)
        keys |= {key: found[0] for key, found in bearers.items() if len(found) == 1}
    return keys


def typed(array: Array, info: TensorInfo) -> Array:
    if array.dtype.kind == info.dtype.kind == "f":
        return np.asarray(array, info.dtype)
    if array.dtype.kind in "biu" and info.dtype.kind in "biu":
        return convert(array, info.dtype)
    raise InputError(f"holds {array.dtype.name}; expected {info}")


def value_entries(path: Path) -> Iterator[Entry]:
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            if file.is_file() and file.suffix.lower() in ARRAY_SUFFIXES:
                yield str(file.relative_to(path).with_suffix("")), partial(read_array, file)
            elif file.is_file():
                warnings.warn(f"{file} is skipped; expected one of {', '.join(ARRAY_SUFFIXES)}", stacklevel=1)
    elif path.suffix.lower() == ".npz":
        with open_npz(path) as archive:
            for key in archive:
                yield key, partial(lambda key, _: np.asarray(archive[key]), key)
    else:
        for index, data in micro_tensors(path.read_bytes()):
            yield str(index), partial(lambda data, info: data.view(info.dtype), data)


def micro_tensors(contents: bytes) -> list[tuple[int, Array]]:
    """The index and bytes of each tensor of the first subgraph, as TFLite Micro's layer_by_layer tool saves them."""
    try:
        root = Table(contents)
        results = [t for graph in root.tables(1) if graph.number(1, np.uint32) == 0 for t in graph.tables(0)]
        if tensors := [(t.number(1, np.uint32), t.array(4, np.uint8)) for t in root.tables(0) + results]:
            return tensors
    except (ValueError, TypeError, struct.error):
        pass
    raise InputError("expected a folder, a .npz file, a .crc32 list, or TFLite Micro's layer-by-layer output")


def checksum_entries(path: Path) -> Iterator[Entry]:
    """Lines of a tensor and its CRC-32 in hexadecimal. A tensor has one line for each call."""
    sums = defaultdict(list)
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if match := re.fullmatch(r"(.*?)\s*[\s,:=]\s*(?:0[xX])?([0-9a-fA-F]{1,8})", line.strip()):
            sums[match[1]].append(int(match[2], 16))
        elif line.strip():
            raise InputError(f"line {number} is {line[:60]!r}; expected a tensor, then its CRC-32 in hexadecimal")
    for key, values in sums.items():
        yield key, partial(lambda values, _: np.array(values), values)
