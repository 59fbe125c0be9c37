"""Saves traced tensors, in the forms that `compare` and firmware tests read."""

import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from bitlane._tensors import Array, TensorInfo

Traced = Sequence[tuple[TensorInfo, Array]]  # Each array has its tensor's shape, or a leading axis of samples as well.
C_PREAMBLE = "#pragma once\n\n#include <math.h>\n#include <stdint.h>\n"


def plain_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "_", name)


def file_stem(info: TensorInfo) -> str:
    """Unique, and fit for a file name or the end of a C identifier."""
    return f"{info.index}_{plain_name(info.name)[:64]}"


def archive_keys(infos: Sequence[TensorInfo]) -> list[str]:
    """Each tensor's name, or its file stem if the name would leave the folder, be cut or be mistaken for another."""
    names, keys = {info.name for info in infos}, []
    for info in infos:
        key = info.name
        strays = not {"", ".", ".."}.isdisjoint(key.split("/")) or "\\" in key or re.match("[A-Za-z]:/", key)
        # NumPy takes the key "a.npy" for the member of that name, which holds "a". A name's length has 16 bits.
        if strays or not key.isprintable() or key.endswith(".npy") or len(key.encode()) > 65000:
            key = file_stem(info)
            while key in names:
                key += "_"
        keys.append(key)
    return keys


def write_npz(folder: Path, traced: Traced) -> None:
    # np.savez takes the names as keywords, so it cannot save a tensor called "file".
    with zipfile.ZipFile(folder / "trace.npz", "w") as archive:
        for key, (_, array) in zip(archive_keys([info for info, _ in traced]), traced, strict=True):
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def write_files(folder: Path, traced: Traced, suffix: str, save: Callable[[Path, Array], None]) -> None:
    (folder / "trace").mkdir(exist_ok=True)
    for info, array in traced:
        save(folder / "trace" / (file_stem(info) + suffix), array)


def write_checksums(folder: Path, traced: Traced) -> None:
    with (folder / "trace.crc32").open("w") as file:
        for info, array in traced:
            for sample in array if array.ndim > len(info.shape) else [array]:
                print(file_stem(info), f"{zlib.crc32(sample.tobytes()):08x}", file=file)


def c_literal(value: float) -> str:
    if isinstance(value, float):
        return {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}.get(str(value), f"{value:.8e}f")
    return "INT64_MIN" if value == -(2**63) else str(int(value))


def write_c(folder: Path, traced: Traced) -> None:
    with (folder / "trace.h").open("w") as file:
        file.write(C_PREAMBLE)
        for info, array in traced:
            if not array.size:
                continue  # C has no empty arrays.
            c_type = {"float32": "float", "float64": "double", "bool": "uint8_t"}.get(
                array.dtype.name, f"{array.dtype.name}_t"
            )
            file.write(
                f"\n/* {list(array.shape)} */\nstatic const {c_type} tensor_{file_stem(info)}[{array.size}] = {{\n"
            )
            flat = array.reshape(-1)
            for start in range(0, flat.size, 16):
                file.write(f"  {', '.join(map(c_literal, flat[start : start + 16].tolist()))},\n")
            file.write("};\n")


WRITERS: dict[str, Callable[[Path, Traced], None]] = {
    "npz": write_npz,
    "npy": lambda folder, traced: write_files(folder, traced, ".npy", np.save),
    "raw": lambda folder, traced: write_files(folder, traced, ".bin", lambda path, array: array.tofile(path)),
    "c": write_c,
    "crc32": write_checksums,
}
