"""What a model says about its tensors, and the forms in which callers give them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bitlane import _core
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
    # The shape, with -1 where the file leaves a size open. Each request may have its own size there.
    shape_signature: tuple[int, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        if not self.shape_signature:
            object.__setattr__(self, "shape_signature", self.shape)

    def __str__(self) -> str:
        return f'"{self.name}" {self.dtype}{list(self.shape)}'

    def quantize(self, real: ArrayLike) -> Array:
        """Real values in this tensor's type, as QUANTIZE gives them: divided in float32, ties away from zero."""
        return _core.in_default_float_environment(lambda: self._quantize(real))

    def dequantize(self, values: ArrayLike) -> Array:
        """This tensor's values as float32, as DEQUANTIZE gives them."""
        return _core.in_default_float_environment(lambda: self._dequantize(values))

    def _quantize(self, real: ArrayLike) -> Array:
        scale, zero_point = self._quantization()
        with np.errstate(over="ignore"):
            steps = (np.asarray(real, np.float32) / np.float32(scale)).astype(np.float64)
        if np.isnan(steps).any():
            raise InputError(f"cannot quantize NaN for {self}")
        limits = np.iinfo(self.dtype)
        highest = np.nextafter(limits.max + 1.0, 0)  # Unlike the limit of int64, a float64 holds this.
        return np.asarray(
            np.clip(np.trunc(steps + np.copysign(0.5, steps)) + zero_point, limits.min, highest), self.dtype
        )

    def _dequantize(self, values: ArrayLike) -> Array:
        scale, zero_point = self._quantization()
        return np.asarray((np.asarray(values, np.float64) - zero_point) * scale, np.float32)

    def _quantization(self) -> tuple[float, int]:
        if not is_quantized(self):
            raise InputError(f"{self} is not quantized: the model gives it no scale")
        return cast(float, self.scale), self.zero_point or 0


def is_quantized(info: TensorInfo) -> bool:
    return bool(info.scale) and info.dtype.kind in "iu"


def takes_shape(info: TensorInfo, shape: Sequence[int]) -> bool:
    """Whether an input may have this shape: its own, but for any size on an open axis."""
    declared = info.shape_signature
    return len(shape) == len(declared) and all(a in (-1, b) for a, b in zip(declared, shape, strict=True))


def as_declared(traced: Array, dtype: object) -> Array:
    """Within a model, float16 is held as float32, and a complex number as an axis of its two parts."""
    if dtype == np.complex64:
        return traced.view(np.complex64)[..., 0]
    return traced.astype(np.float16) if dtype == np.float16 else traced


def as_real(values: Array) -> Array:
    """Where values are ranked or measured, a complex one counts as its magnitude."""
    return np.abs(values) if values.dtype.kind == "c" else values
