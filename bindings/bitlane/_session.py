"""Loaded models and their streams."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bitlane import _core
from bitlane._errors import Error, InputError
from bitlane._tensors import Array, Inputs, TensorInfo, in_order

Model = str | os.PathLike[str] | bytes | bytearray | memoryview


def isas() -> list[str]:
    """The instruction sets that this CPU has and this build has kernels for, best first."""
    return _core.isas()


@dataclass(frozen=True)
class PlanStep:
    """How a part of the model runs. The names of kernels and the wording of reasons are free to change."""

    ops: list[str]  # The file's operators, as its format spells them.
    backend: str
    kernel: str
    declined: dict[str, str]  # By backend: why it was not chosen.


class Session:
    """A loaded model. Any number of threads may use it at once.

    Args:
        model: The path or the contents of a TFLite or TOSA model, binary or JSON.
        threads: The most threads to use; by default, the CPU budget. With 1, `run` stays on the caller's thread.
        arithmetic: Whose integer arithmetic a TFLite model gets: "tflite", "litert", "tflite-micro" or "cmsis-nn".
        rounding: "double", or "single" as in builds with TFLITE_SINGLE_ROUNDING.
        max_isa: A name from `isas()`; by default, the best.
        backends: Which of "highway", "onednn" and "xnnpack" may be used; by default, all. "reference" always may.
        strict: Refuse what would otherwise run with a warning.
        checked: Slower: raise `Unpredictable` where data breaks a REQUIRE of TOSA.
        signature: Which signature of a TFLite model to run; by default, its first subgraph.
        shapes: Shapes by input name, in place of the file's.
    """

    def __init__(
        self,
        model: Model,
        *,
        threads: int | None = None,
        arithmetic: str = "tflite",
        rounding: str = "double",
        max_isa: str | None = None,
        backends: Sequence[str] | None = None,
        strict: bool = False,
        checked: bool = False,
        signature: str | None = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        if threads is not None and not 1 <= threads < 2**31:
            raise InputError(f"threads is {threads}; expected a count of at least 1, or None")
        options = _core.Options(
            threads=threads or 0,
            arithmetic=arithmetic,
            rounding=rounding,
            max_isa=max_isa,
            backends=backends,
            strict=strict,
            checked=checked,
            signature=signature,
            shapes=dict(shapes or {}),
        )
        if isinstance(model, bytes | bytearray | memoryview):
            loaded = _core.Session.load_from_memory(bytes(model), options)
        else:
            loaded = _core.Session.load(os.fsencode(model), options)
        self._loaded: _core.Session | None = loaded
        self._inputs = [TensorInfo(**fields) for fields in loaded.inputs()]
        self._outputs = [TensorInfo(**fields) for fields in loaded.outputs()]
        for warning in loaded.warnings():
            warnings.warn(warning, stacklevel=2)

    @property
    def inputs(self) -> list[TensorInfo]:
        """What `run` takes, in order."""
        return list(self._inputs)

    @property
    def outputs(self) -> list[TensorInfo]:
        """What `run` returns, in order."""
        return list(self._outputs)

    def run(self, inputs: Inputs) -> list[Array]:
        """Runs one request from fresh state, on arrays in a list or by name. The results are new arrays."""
        return self._open().run(inputs if type(inputs) is list else in_order(inputs, self._inputs))

    def trace(self, inputs: Inputs) -> dict[str, Array]:
        """As `run`, but returns the inputs and every tensor computed from them, by name, in execution order."""
        return self.stream().trace(inputs)

    def stream(self) -> Stream:
        """Starts a sequence of calls that carries the model's state, such as an LSTM's, from each to the next."""
        return Stream(self._open().stream(), self._inputs)

    def plan(self) -> list[PlanStep]:
        """The steps that `run` takes, in order."""
        return [PlanStep(**fields) for fields in self._open().plan()]

    def close(self) -> None:
        """Lets go of the model. Its memory is freed once running calls and streams are done with it."""
        self._loaded = None

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> _core.Session:
        if (loaded := self._loaded) is None:
            raise Error("the session is closed")
        return loaded


class Stream:
    """A model's state, carried from call to call. `Session.stream` makes one. Calls from several threads take turns."""

    def __init__(self, stream: _core.Stream, inputs: Sequence[TensorInfo]) -> None:
        self._stream = stream
        self._inputs = inputs
        self._turn = threading.Lock()

    def run(self, inputs: Inputs) -> list[Array]:
        """As `Session.run`, but from the state that the last call left. A failed call leaves the state as it was."""
        with self._turn:
            return self._stream.run(inputs if type(inputs) is list else in_order(inputs, self._inputs))

    def trace(self, inputs: Inputs) -> dict[str, Array]:
        """As `run`, but returns what `Session.trace` does."""
        with self._turn:
            return self._stream.trace(in_order(inputs, self._inputs))

    def reset(self) -> None:
        """Goes back to fresh state."""
        with self._turn:
            self._stream.reset()
