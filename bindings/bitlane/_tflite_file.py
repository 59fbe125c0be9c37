"""What a TFLite file declares, as the engine's reader describes it. graph/tflite/describe.h lists the fields."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from bitlane._session import Session
from bitlane._tensors import Array


@dataclass(frozen=True)
class FileTensor:
    name: str
    type: str  # As the format spells it, in lower case.
    shape: Array
    shape_signature: Array  # Empty if no size is open.
    scales: Array
    zero_points: Array
    quantized_dimension: int
    block_size: int
    is_variable: bool
    is_sparse: bool
    buffer: int
    sparsity: dict[str, Any]  # As LiteRT gives it; empty for a dense tensor.


@dataclass(frozen=True)
class FileOperator:
    name: str
    inputs: Array
    outputs: Array


@dataclass(frozen=True)
class FileSignature:
    subgraph: int
    inputs: dict[str, int]  # Tensor indices, by the signature's names for them, in the file's order.
    outputs: dict[str, int]


def _text(blob: bytes) -> str:
    return bytes(blob).decode(errors="backslashreplace")


def _numbers(blob: bytes, dtype: type[np.generic] = np.int32) -> Array:
    return np.frombuffer(blob, dtype).copy()


def _take_sparsity(fields: dict[str, Any]) -> dict[str, Any]:
    def describe(axis: dict[str, Any]) -> dict[str, Any]:
        if axis["is_dense"]:
            return {"format": 0, "dense_size": axis["dense_size"]}
        lists = {f"array_{key}": _numbers(axis[key], np.int64).astype(np.int32) for key in ("segments", "indices")}
        return {"format": 1, **lists}

    orders = {key: _numbers(fields.pop(key)) for key in ("traversal_order", "block_map")}
    return {**orders, "dim_metadata": [describe(axis) for axis in fields.pop("axes")]}


class FileSubgraph:
    """A large one has many thousands of tensors, so each is decoded when it is asked for."""

    def __init__(self, fields: Any) -> None:
        self._fields = fields
        self._tensors = fields["tensors"].AsVector
        self._decoded: dict[int, FileTensor] = {}
        self.tensor_count = len(self._tensors)
        self.inputs: list[int] = _numbers(fields["inputs"].Value).tolist()
        self.outputs: list[int] = _numbers(fields["outputs"].Value).tolist()

    def tensor(self, index: int) -> FileTensor:
        if index not in self._decoded:
            fields = self._tensors[index].Value
            fields |= {
                "name": _text(fields["name"]),
                "shape": _numbers(fields["shape"]),
                "shape_signature": _numbers(fields["shape_signature"]),
                "scales": _numbers(fields["scales"], np.float32),
                "zero_points": _numbers(fields["zero_points"], np.int64),
                "sparsity": _take_sparsity(fields) if fields["is_sparse"] else {},
            }
            self._decoded[index] = FileTensor(**fields)
        return self._decoded[index]

    @cached_property
    def operators(self) -> list[FileOperator]:
        listed = self._fields["operators"].Value
        return [FileOperator(_text(op["name"]), _numbers(op["inputs"]), _numbers(op["outputs"])) for op in listed]


class TfliteFile:
    """Raises `InputError` unless the session's model is TFLite. A model in JSON is described in its binary form."""

    def __init__(self, session: Session) -> None:
        root = flexbuffers.GetRoot(session._open().describe_file()).AsMap
        self._root = root
        self._buffers = root["buffers"].AsVector
        self.contents = session._open().file_contents()  # Read-only uint8, which keeps the model alive.
        self.buffer_count = len(self._buffers)
        subgraphs = root["subgraphs"].AsVector
        self.subgraphs = [FileSubgraph(subgraphs[i].AsMap) for i in range(len(subgraphs))]

    def buffer_range(self, buffer: int) -> slice:
        """Where a buffer lies in `contents`, inside the FlatBuffer or after it. Empty if there is no such buffer."""
        if buffer >= self.buffer_count:
            return slice(0, 0)
        fields = self._buffers[buffer].Value
        return slice(fields["offset"], fields["offset"] + fields["size"])

    def buffer(self, buffer: int) -> Array:
        return self.contents[self.buffer_range(buffer)]

    @cached_property
    def metadata(self) -> dict[str, int]:
        """Buffers by name."""
        return {_text(entry["name"]): entry["buffer"] for entry in self._root["metadata"].Value}

    @cached_property
    def signatures(self) -> dict[str, FileSignature]:
        found: dict[str, FileSignature] = {}
        for fields in self._root["signatures"].Value:
            inputs, outputs = ({_text(x["name"]): x["tensor"] for x in fields[side]} for side in ("inputs", "outputs"))
            found.setdefault(_text(fields["key"]), FileSignature(fields["subgraph"], inputs, outputs))
        return found
