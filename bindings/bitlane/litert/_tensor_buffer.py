"""The stand-in for `ai_edge_litert.tensor_buffer`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bitlane._tensors import Array


def _check(array: object, held: DTypeLike = np.uint8) -> None:
    if not isinstance(array, np.ndarray):
        raise ValueError(f"got {type(array).__name__}; expected a NumPy array")
    # NumPy's default type is rarely a tensor's, and its bytes would silently mean other numbers.
    if (
        array.dtype.kind not in "biufc"
        or (array.dtype == np.float64 and held != np.float64)
        or not array.dtype.isnative
    ):
        raise ValueError(f"got {array.dtype}; expected a type that a tensor can have")


class TensorBuffer:
    """Memory for an input or an output of a `CompiledModel`. As in LiteRT, `write` and `read` copy bytes."""

    def __init__(self, array: Array) -> None:
        self._held: Array | None = array

    @classmethod
    def create_from_host_memory(cls, data_array: Array) -> TensorBuffer:
        """A flat buffer that shares the array's memory."""
        _check(data_array)
        if not data_array.flags.c_contiguous:
            raise ValueError("the array is strided; expected a C-contiguous one")
        return cls(data_array.reshape(-1))

    def write(self, data_array: Array) -> None:
        """Copies the array to the start of the buffer."""
        _check(data_array, self._array.dtype)
        self._first_bytes(data_array.nbytes)[:] = np.ravel(data_array).view(np.uint8)

    def read(self, num_elements: int, output_dtype: DTypeLike) -> Array:
        """A flat copy of the start of the buffer."""
        result = np.empty(num_elements, output_dtype)
        _check(result, self._array.dtype)
        result.view(np.uint8)[:] = self._first_bytes(result.nbytes)
        return result

    def get_tensor_details(self) -> dict[str, Any]:
        return {"dtype": self._array.dtype.name, "shape": list(self._array.shape)}

    def destroy(self) -> None:
        """Lets go of the memory."""
        self._held = None

    @property
    def _array(self) -> Array:
        if self._held is None:
            raise ValueError("the buffer was destroyed")
        return self._held

    def _first_bytes(self, count: int) -> Array:
        if count > self._array.nbytes:
            raise RuntimeError(f"the buffer has {self._array.nbytes} bytes; expected at least {count}")
        return self._array.reshape(-1).view(np.uint8)[:count]
