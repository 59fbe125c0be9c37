"""A stand-in for LiteRT's Python interpreter: `from bitlane.litert import Interpreter`.

It gives the results of LiteRT's reference kernels. As there, a wrong argument raises a ValueError.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bitlane._debug import traced_tensors
from bitlane._errors import InputError, ModelError
from bitlane._session import Session
from bitlane._tensors import Array
from bitlane._tflite_file import Details, Signature, TfliteFile

__all__ = ["Interpreter", "SignatureRunner"]


class _Subgraph:
    """One entry point of a model: its session, its state, and the tensors of its last call by index."""

    def __init__(self, contents: bytes, signature: str | None, threads: int | None, keep_all: bool) -> None:
        self._contents, self._signature, self._threads, self._keep_all = contents, signature, threads, keep_all
        self.tensors: dict[int, Array] = {}
        self.new_shapes: dict[int, tuple[int, ...]] = {}  # Asked for, but not yet allocated.
        self._load(None)

    def _load(self, shapes: Mapping[str, Sequence[int]] | None) -> None:
        session = Session(
            self._contents, arithmetic="litert", threads=self._threads, signature=self._signature, shapes=shapes
        )
        self.stream = session.stream()
        self.inputs = {info.index: info for info in session.inputs}
        self.outputs = [info.index for info in session.outputs]
        self.traced = {info.index: info for info in traced_tensors(session)}
        kept = self.traced if self._keep_all else [*self.inputs, *self.outputs]
        self.tensors = {index: np.zeros(self.traced[index].shape, self.traced[index].dtype) for index in kept}
        self._input_arrays = [self.tensors[index] for index in self.inputs]

    def allocate(self) -> None:
        if any(shape != self.inputs[index].shape for index, shape in self.new_shapes.items()):
            self._load({info.name: self.new_shapes.get(index, info.shape) for index, info in self.inputs.items()})
        self.new_shapes = {}

    def set(self, index: int, value: ArrayLike) -> None:
        if index not in self.inputs:
            raise InputError(f"tensor {index} is not an input; the inputs are {list(self.inputs)}")
        array, info = np.asarray(value), self.inputs[index]
        if self.new_shapes:
            raise InputError("an input was resized; call allocate_tensors() first")
        if array.shape != info.shape or array.dtype.type is not info.dtype.type:
            raise InputError(f"cannot set tensor {index} to {array.dtype}{list(array.shape)}; expected {info}")
        self.tensors[index][...] = array

    def invoke(self) -> None:
        if self.new_shapes:
            raise RuntimeError("an input was resized; call allocate_tensors() first")
        if self._keep_all:
            trace = self.stream.trace(self._input_arrays)
            for index, info in self.traced.items():
                self.tensors[index][...] = trace[info.name]
        else:
            for position, array in enumerate(self.stream.run(self._input_arrays)):
                self.tensors[self.outputs[position]][...] = array

    def details(self, declared: Details) -> Details:
        index = declared["index"]
        if index not in self.traced:
            return declared
        return {**declared, "shape": np.array(self.new_shapes.get(index, self.traced[index].shape), np.int32)}


class SignatureRunner:
    """Runs one signature. `Interpreter.get_signature_runner` makes one."""

    def __init__(self, file: TfliteFile, signature: Signature, subgraph: _Subgraph) -> None:
        self._file, self._signature, self._subgraph = file, signature, subgraph

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, Array]:
        """Resizes the inputs to fit the arrays, runs, and returns the outputs by name."""
        indices = self._signature.inputs
        if inputs.keys() != indices.keys():
            raise InputError(f"got inputs named {list(inputs)}; expected {list(indices)}")
        self._subgraph.new_shapes = {indices[name]: np.shape(value) for name, value in inputs.items()}
        self._subgraph.allocate()
        for name, value in inputs.items():
            self._subgraph.set(indices[name], value)
        self._subgraph.invoke()
        return {name: self._subgraph.tensors[index].copy() for name, index in self._signature.outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        """The inputs' details, by the signature's names."""
        return self._details(self._signature.inputs)

    def get_output_details(self) -> dict[str, Details]:
        """The outputs' details, by the signature's names."""
        return self._details(self._signature.outputs)

    def _details(self, indices: Mapping[str, int]) -> dict[str, Details]:
        number = self._signature.subgraph
        return {name: self._subgraph.details(self._file.details(number, index)) for name, index in indices.items()}


class Interpreter:
    """A TFLite model with its tensors and state, for one thread at a time.

    Delegates and the choice of kernels are accepted and have no effect.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: object = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: object = None,
        experimental_preserve_all_tensors: bool = False,
    ) -> None:
        if (model_path is None) == (model_content is None):
            raise InputError("expected one of model_path and model_content")
        self._threads = None if num_threads == -1 else num_threads or 1
        self._keep_all = experimental_preserve_all_tensors
        try:
            contents = bytes(model_content or b"") if model_path is None else Path(model_path).read_bytes()
            if contents[4:8] != b"TFL3":
                raise ModelError("expected a binary TFLite model, which has TFL3 at byte 4")
            self._main = _Subgraph(contents, None, self._threads, self._keep_all)
        except (OSError, ModelError) as error:
            raise ValueError(str(error)) from error
        self._file = TfliteFile(contents)
        self._subgraphs = {0: self._main}

    def allocate_tensors(self) -> None:
        """Applies `resize_tensor_input`. A change of shape loads the model anew, with fresh state."""
        try:
            self._main.allocate()
        except (InputError, ModelError) as error:
            raise RuntimeError(str(error)) from error

    def resize_tensor_input(self, input_index: int, tensor_size: Iterable[int], strict: bool = False) -> None:
        """Gives an input another shape. With `strict`, only sizes that its `shape_signature` leaves open may change."""
        if input_index not in self._main.inputs:
            raise InputError(f"tensor {input_index} is not an input; the inputs are {list(self._main.inputs)}")
        shape = tuple(map(int, tensor_size))
        allowed = self._file.details(0, input_index)["shape_signature"].tolist()
        if strict and (
            len(shape) != len(allowed) or any(a not in (-1, b) for a, b in zip(allowed, shape, strict=True))
        ):
            raise RuntimeError(f"the shape {list(shape)} does not fit the signature {allowed}")
        if input_index in self._main.new_shapes or shape != self._main.inputs[input_index].shape:
            self._main.new_shapes[input_index] = shape

    def get_input_details(self) -> list[Details]:
        """The name, index, shape, dtype and quantization of each input."""
        return self._details(self._main.inputs)

    def get_output_details(self) -> list[Details]:
        """The same for each output."""
        return self._details(self._main.outputs)

    def get_tensor_details(self) -> list[Details]:
        """The same for every tensor of the first subgraph."""
        return self._details(range(self._file.tensor_count(0)))

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies a value into an input."""
        self._main.set(tensor_index, value)

    def invoke(self) -> None:
        """Runs the model on the inputs that were set, from the state that the last call left."""
        self._main.invoke()

    def get_tensor(self, tensor_index: int) -> Array:
        """A copy of an input, an output or a constant; with `experimental_preserve_all_tensors`, of any result."""
        kept = self._main.tensors.get(tensor_index)
        return (self.tensor(tensor_index)() if kept is None else kept).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that returns the tensor itself, valid until an input is resized."""
        if tensor_index in self._main.tensors:
            return lambda: self._main.tensors[tensor_index]
        if not 0 <= tensor_index < self._file.tensor_count(0):
            raise InputError(f"there is no tensor {tensor_index}; the model has {self._file.tensor_count(0)}")
        if (constant := self._file.constant(0, tensor_index)) is None:
            raise InputError(f"tensor {tensor_index} is not kept; see experimental_preserve_all_tensors")
        return lambda: constant

    def reset_all_variables(self) -> None:
        """Goes back to fresh state."""
        self._main.stream.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs."""
        return {key: {"inputs": [*s.inputs], "outputs": [*s.outputs]} for key, s in self._file.signatures.items()}

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """A function that runs a signature. The key may be left out if the model has only one."""
        signatures = self._file.signatures
        if signature_key is None and len(signatures) == 1:
            (signature_key,) = signatures
        if signature_key not in signatures:
            raise InputError(f"the signature key is {signature_key!r}; expected one of {list(signatures)}")
        signature = signatures[signature_key]
        if signature.subgraph not in self._subgraphs:
            self._subgraphs[signature.subgraph] = _Subgraph(self._file.contents, signature_key, self._threads, False)
        return SignatureRunner(self._file, signature, self._subgraphs[signature.subgraph])

    def _details(self, indices: Iterable[int]) -> list[Details]:
        return [self._main.details(self._file.details(0, index)) for index in indices]
