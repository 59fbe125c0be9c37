"""What the command line needs to know about a model beyond the public API. It mirrors bitlane/debug.h."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bitlane._session import Session, Stream
from bitlane._tensors import Array, TensorInfo


@dataclass(frozen=True)
class Layer:
    """An operator of the model's file."""

    index: int
    op: str
    reads: list[TensorInfo]  # The traced tensors among its operands.
    writes: list[TensorInfo]
    macs: int
    time_axis: int | None  # Of its output, if it steps through a sequence.


@dataclass(frozen=True)
class TimedStep:
    """A step of a plan, or of a loop or a branch within one. Its figures are for all calls, without inner steps."""

    layers: list[int]  # Within a loop or a branch, those of that.
    ops: list[str]
    backend: str
    kernel: str
    declined: dict[str, str]  # For a step on the reference backend: why each other one was not chosen.
    depth: int  # How many loops and branches it is in.
    calls: int
    macs: int
    nanoseconds: int
    estimated_nanoseconds: float
    tasks: dict[str, float]  # What the estimate is made of: how often it does each kind of work.


def layers(session: Session) -> list[Layer]:
    """The operators that were not folded away at load, in execution order."""
    found = session._open().layers()
    for fields, side in product(found, ("reads", "writes")):
        fields[side] = [TensorInfo(**info) for info in fields[side]]
    return [Layer(**fields) for fields in found]


def traced_tensors(session: Session) -> list[TensorInfo]:
    """What `Session.trace` returns."""
    infos = [*session.inputs, *(info for layer in layers(session) for info in layer.writes), *session.outputs]
    return list({info.name: in_parts(info) for info in infos}.values())


def in_parts(info: TensorInfo) -> TensorInfo:
    """A trace holds a complex tensor as float32, with a last axis for the two parts."""
    if info.dtype.kind != "c":
        return info
    return replace(info, dtype=np.dtype(np.float32), shape=(*info.shape, 2), shape_signature=(*info.shape_signature, 2))


def step_layers(session: Session) -> list[list[int]]:
    """For each step of the plan, the indices of its layers."""
    return session._open().step_layers()


def time_steps(session: Session, inputs: Sequence[Array]) -> tuple[list[TimedStep], int]:
    """Runs once, and returns its steps and the nanoseconds of the whole run."""
    steps, nanoseconds = session._open().time_steps(list(inputs))
    return [TimedStep(**fields) for fields in steps], nanoseconds


def replay(stream: Stream, inputs: Sequence[Array], given: Mapping[int, Array]) -> dict[str, Array]:
    """As `Stream.trace`, but layers read the `given` tensors, by index, in place of those that are returned."""
    return stream._stream.replay(list(inputs), list(given), list(given.values()))
