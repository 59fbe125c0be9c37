"""What a binary TFLite file declares about its tensors and signatures, in the form that LiteRT reports it.

The numbers are field positions in graph/tflite/schema.fbs. The file must have been loaded, and so verified, first.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bitlane._flatbuffer import Table
from bitlane._tensors import Array

Details = dict[str, Any]

_INT4 = 17
# By TensorType. Resource handles and other types without numbers are objects.
_DTYPES: dict[int, type[np.generic]] = {
    0: np.float32,
    1: np.float16,
    2: np.int32,
    3: np.uint8,
    4: np.int64,
    6: np.bool_,
    7: np.int16,
    9: np.int8,
    10: np.float64,
    15: np.uint32,
    16: np.uint16,
    _INT4: np.int8,
}


@dataclass(frozen=True)
class Signature:
    subgraph: int
    inputs: dict[str, int]  # Tensor indices, by the signature's names for them.
    outputs: dict[str, int]


class TfliteFile:
    def __init__(self, contents: bytes) -> None:
        root = Table(contents)
        self.contents = contents
        self._tensors = [subgraph.tables(0) for subgraph in root.tables(2)]
        self._buffers = root.tables(4)
        self.signatures = {
            signature.text(2): Signature(signature.number(4, np.uint32), _names(signature, 0), _names(signature, 1))
            for signature in root.tables(7)
        }

    def tensor_count(self, subgraph: int) -> int:
        return len(self._tensors[subgraph])

    def details(self, subgraph: int, index: int) -> Details:
        tensor = self._tensors[subgraph][index]
        shape, signature = tensor.array(0, np.int32), tensor.array(7, np.int32)
        quantization = tensor.table(4)
        scales = quantization.array(2, np.float32) if quantization else np.empty(0, np.float32)
        zero_points = quantization.array(3, np.int64) if quantization and scales.size else np.empty(0)
        zero_points = np.resize(zero_points, scales.size).astype(np.int32)
        return {
            "name": tensor.text(3),
            "index": index,
            "shape": shape,
            "shape_signature": signature if signature.size else shape.copy(),
            "dtype": _DTYPES.get(tensor.number(1, np.int8), np.object_),
            "quantization": (float(scales[0]), int(zero_points[0])) if scales.size == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": scales,
                "zero_points": zero_points,
                "quantized_dimension": quantization.number(6, np.int32) if quantization else 0,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def constant(self, subgraph: int, index: int) -> Array | None:
        """The values that the file stores for a tensor, if it stores them densely and unpacked."""
        tensor, details = self._tensors[subgraph][index], self.details(subgraph, index)
        buffer = tensor.number(2, np.uint32)
        data = self._buffers[buffer].array(0, np.uint8) if buffer < len(self._buffers) else np.empty(0)
        if not data.size or data.size != np.prod(details["shape"]) * np.dtype(details["dtype"]).itemsize:
            return None
        values: Array = data.view(details["dtype"])
        return values.reshape(details["shape"])


def _names(signature: Table, field: int) -> dict[str, int]:
    return dict(sorted((entry.text(0), entry.number(1, np.uint32)) for entry in signature.tables(field)))
