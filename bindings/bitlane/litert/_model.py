"""A loaded model with what LiteRT keeps between calls: the inputs' shapes, the tensors' values, and the variables."""

import copy
import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bitlane._errors import Error, InputError, ModelError
from bitlane._session import Session
from bitlane._tensors import Array, TensorInfo, as_declared
from bitlane._tflite_file import TfliteFile

Details = dict[str, Any]
Shape = tuple[int, ...]

# Every other type is named as in NumPy, or has no numbers.
_DTYPE_NAMES = {"int4": "int8", "int2": "int8", "uint4": "uint8", "string": "bytes_", "bool": "bool_"}


@functools.cache
def _joint_class(ours: type[Exception], kind: type[Exception]) -> type[Exception]:
    return ours if issubclass(ours, kind) else type(ours.__name__, (ours, kind), {"__module__": ours.__module__})


def also(kind: type[Exception], error: Exception) -> Exception:
    """The error as LiteRT's kind too, so that a script may catch either."""
    return _joint_class(type(error), kind)(str(error))  # type: ignore[arg-type]  # mypy takes no class for hashable.


@contextmanager
def raising(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise also(kind, error) from None


class Model:
    def __init__(self, source: str | os.PathLike[str] | bytes, keep_all: bool, **session_options: Any) -> None:
        try:
            with raising(ValueError):
                self.session = Session(source, **session_options)
                try:
                    self.file = TfliteFile(self.session)
                except InputError:
                    raise ModelError("expected a TFLite model, which has TFL3 at byte 4") from None
        except OSError as error:
            raise ValueError(str(error)) from error
        self.loaded = self.session._open()
        self.stream = self.session.stream()._stream
        self.keep_all = keep_all
        self.compresses_zero_points = False
        self._subgraphs: dict[int, Subgraph] = {}

    def subgraph(self, number: int) -> "Subgraph":
        if number not in self._subgraphs:
            if not 0 <= number < len(self.file.subgraphs):
                raise InputError(f"there is no subgraph {number}; the model has {len(self.file.subgraphs)}")
            self._subgraphs[number] = Subgraph(self, number)
        return self._subgraphs[number]

    def subgraph_of(self, key: str) -> "Subgraph":
        """Refuses a signature whose indices are damaged."""
        signature = self.file.signatures[key]
        subgraph = self.subgraph(signature.subgraph)
        known = {*subgraph.declared.inputs, *subgraph.declared.outputs}
        if strays := sorted({*signature.inputs.values(), *signature.outputs.values()} - known):
            raise InputError(f"the signature {key!r} names tensor {strays[0]}; expected one of {sorted(known)}")
        return subgraph


class Subgraph:
    """The first subgraph and those of signatures can run. Of any other, only what the file declares is known."""

    def __init__(self, model: Model, number: int) -> None:
        # No reference to the model itself, so that its memory does not wait for the garbage collector.
        self._file, self._loaded, self._stream, self._keep_all = model.file, model.loaded, model.stream, model.keep_all
        self._compresses_zero_points = model.compresses_zero_points
        self.number = number
        self.declared = model.file.subgraphs[number]
        keys = [None] if number == 0 else [key for key, s in model.file.signatures.items() if s.subgraph == number]
        entry = model.session._entries[keys[0] if keys else None]
        self._handle = entry.handle.resizable()
        self.runs = bool(keys)
        self.inputs = list(entry.inputs) if keys else []
        self._places = {info.index: place for place, info in enumerate(self.inputs)}
        self.shapes: list[Shape] = [info.shape for info in self.inputs]
        self._wanted = list(self.shapes)  # Those that were asked for last.
        self._resized = False  # Whether those are still to be allocated.
        outputs = [TensorInfo(**fields) for fields in self._handle.outputs()] if keys else []
        self.outputs = [info.index for info in outputs]
        self._lent_state: dict[int, Array] = {}  # By place in the stream: arrays through which a script may write.
        self._set_up({info.index: (info.shape, info.dtype) for info in outputs})

    def _set_up(self, outputs: dict[int, tuple[Shape, np.dtype[Any]]]) -> None:
        self.tensors = {index: np.zeros(*kind) for index, kind in outputs.items()}
        self._input_arrays: list[ArrayLike] = []
        for info, shape in zip(self.inputs, self.shapes, strict=True):
            self.tensors[info.index] = np.zeros(shape, info.dtype)
            self._input_arrays.append(self.tensors[info.index])
        self._infos: dict[int, Details] | None = None
        self._constants: dict[int, Array] | None = None

    def resize(self, index: int, shape: Sequence[int], strict: bool = False) -> None:
        place, shape = self._place_of(index), tuple(map(int, shape))
        allowed = self.details(index)["shape_signature"].tolist() if strict else shape
        if len(shape) != len(allowed) or any(a not in (-1, b) for a, b in zip(allowed, shape, strict=True)):
            raise RuntimeError(f"the shape {list(shape)} does not fit the signature {allowed}")
        self._resized |= shape != self._wanted[place]
        self._wanted[place] = shape

    def allocate(self) -> None:
        """As in LiteRT, it resets the tensors that the file marks as variables if an input has been resized."""
        with raising(RuntimeError):
            outputs = self._loaded.outputs_for(self._handle, self._wanted)
        if self._wanted != self.shapes:
            self.shapes = list(self._wanted)
            self._set_up({info["index"]: (info["shape"], info["dtype"]) for info in outputs})
        if self._resized:
            self.reset()
        self._resized = False

    def reset(self) -> None:
        self._stream.reset_state_tensors(self.number)
        self._refresh_lent_state()

    def _refresh_lent_state(self) -> None:
        state = list(self._stream.state().values()) if self._lent_state else []
        for place, array in self._lent_state.items():
            array[...] = state[place]

    def lend(self, index: int) -> Array:
        """As `get`, but what is written to a variable's array takes effect too."""
        array, place = self.get(index), self._state_place(index)
        return array if place is None else self._lent_state.setdefault(place, array)

    def set(self, index: int, value: ArrayLike) -> None:
        array = np.asarray(value)
        if index not in self._places and (place := self._state_place(index)) is not None:
            self._stream.set_state(place, [array])
            if place in self._lent_state:
                self._lent_state[place][...] = array
            return
        info, kept = self.inputs[self._place_of(index)], self.tensors[index]
        if self._resized:
            raise InputError("an input was resized; call allocate_tensors() first")
        if array.shape != kept.shape or array.dtype.type is not kept.dtype.type:
            raise InputError(
                f"cannot set tensor {index} to {array.dtype}{list(array.shape)}; "
                f'expected "{info.name}" {kept.dtype}{list(kept.shape)}'
            )
        kept[...] = array

    def invoke(self) -> None:
        if self._resized:
            raise RuntimeError("an input was resized; call allocate_tensors() first")
        try:
            for place, array in self._lent_state.items():
                self._stream.set_state(place, [array])
            if self._keep_all:
                indices = {info["name"]: index for index, info in self._known_tensors().items()}
                trace = self._stream.trace(self._handle, self._input_arrays)
                results = [(indices[x], self._as_declared(indices[x], trace[x])) for x in trace if x in indices]
            else:
                results = list(zip(self.outputs, self._stream.run(self._handle, self._input_arrays), strict=True))
        except Error as error:
            raise also(RuntimeError, error) from None
        self._refresh_lent_state()
        for index, array in results:
            # A script may hold a view from `tensor`, which must see the new values.
            kept = self.tensors.get(index)
            if kept is not None and kept.shape == array.shape:
                kept[...] = array
            else:
                self.tensors[index] = array

    def get(self, index: int) -> Array:
        """The tensor itself, unless it is a constant or a variable."""
        if index in self.tensors and not (self._keep_all and self._state_place(index) is not None):
            return self.tensors[index]
        self._check_index(index)
        if (place := self._state_place(index)) is not None:
            return self._lent_state[place] if place in self._lent_state else list(self._stream.state().values())[place]
        declared, dtype = self.declared.tensor(index), np.dtype(self._dtype(index))
        stored = self._file.buffer(declared.buffer)
        if stored.size and stored.size == declared.shape.prod() * dtype.itemsize and not declared.is_sparse:
            return stored.view(dtype).reshape(declared.shape).copy()
        if self._constants is None and self.runs:
            self._constants = self._loaded.constants(self._handle, self.shapes)
        if self._constants and index in self._constants:
            return self._as_declared(index, self._constants[index])
        if self._keep_all and (info := self._known_tensors().get(index)):
            return self.tensors.setdefault(index, self._as_declared(index, np.zeros(info["shape"], info["dtype"])))
        raise InputError(f"tensor {index} is not kept; see experimental_preserve_all_tensors")

    def details(self, index: int) -> Details:
        self._check_index(index)
        tensor = self.declared.tensor(index)
        shape: Sequence[int] | Array = tensor.shape
        if index in self._places:
            shape = self._wanted[self._places[index]]
        elif index in self.tensors:
            shape = self.tensors[index].shape
        elif index in self._known_tensors():
            shape = self._known_tensors()[index]["shape"][: -1 if tensor.type == "complex64" else None]
        zero_points = np.resize(tensor.zero_points, tensor.scales.size).astype(np.int32)
        if self._compresses_zero_points and np.unique(zero_points).size == 1:
            zero_points = zero_points[:1]
        return {
            "name": tensor.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(tensor.shape_signature if tensor.shape_signature.size else shape, np.int32),
            "dtype": self._dtype(index),
            "quantization": (float(tensor.scales[0]), int(zero_points[0])) if tensor.scales.size == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": tensor.scales.copy(),
                "zero_points": zero_points,
                "quantized_dimension": tensor.quantized_dimension,
                "block_size": tensor.block_size,
            },
            "sparsity_parameters": copy.deepcopy(tensor.sparsity),
        }

    def _known_tensors(self) -> dict[int, Details]:
        """Those to which the inputs' shapes give a shape: none, if the model cannot take those."""
        if self._infos is None:
            try:
                self._infos = (
                    {info["index"]: info for info in self._loaded.tensors(self._handle, self.shapes)}
                    if self.runs
                    else {}
                )
            except Error:
                self._infos = {}
        return self._infos

    def _as_declared(self, index: int, array: Array) -> Array:
        return as_declared(array, self._dtype(index))

    def _dtype(self, index: int) -> type[np.generic]:
        name = self.declared.tensor(index).type
        found: type[np.generic] = getattr(np, _DTYPE_NAMES.get(name, name), np.object_)
        return found

    def _state_place(self, index: int) -> int | None:
        self._check_index(index)
        return self._loaded.find_state_tensor(self.number, index)

    def _place_of(self, index: int) -> int:
        if index not in self._places:
            raise InputError(f"tensor {index} is not an input; the inputs are {list(self._places)}")
        return self._places[index]

    def _check_index(self, index: int) -> None:
        if not 0 <= index < self.declared.tensor_count:
            raise InputError(f"there is no tensor {index}; the subgraph has {self.declared.tensor_count}")
