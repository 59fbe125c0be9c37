"""What a model says about its tensors, and the forms in which callers give them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bitlane._errors import InputError

Array = NDArray[Any]
Inputs = Sequence[ArrayLike] | Mapping[str, ArrayLike]


@dataclass(frozen=True)
class TensorInfo:
    """An input or output of a model. Where it is quantized, real = scale * (value - zero_point)."""

    name: str
    index: int  # Its place among the file's tensors.
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    scale: float | None
    zero_point: int | None

    def __str__(self) -> str:
        return f'"{self.name}" {self.dtype}{list(self.shape)}'


def in_order(inputs: Inputs, expected: Sequence[TensorInfo]) -> list[ArrayLike]:
    """The inputs as a list in the model's order. The engine checks everything else."""
    if isinstance(inputs, list | tuple):
        return list(inputs)
    if not isinstance(inputs, Mapping):
        found = f"got {type(inputs).__name__} instead of a list or dict of arrays"
    elif set(inputs) != {info.name for info in expected}:
        found = f"got inputs named {list(inputs)}"
    else:
        return [inputs[info.name] for info in expected]
    raise InputError(f"{found}; expected {', '.join(map(str, expected)) or 'no inputs'}")
