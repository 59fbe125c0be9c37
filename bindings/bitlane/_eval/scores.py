"""Reads a prediction from a model's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from bitlane import _debug
from bitlane._errors import InputError
from bitlane._session import Session
from bitlane._tensors import Array, TensorInfo, as_real, is_quantized

_KEEP_MEANING = ("QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE", "CAST")


def real_values(info: TensorInfo, values: Array) -> Array:
    """As float64. Integers without a scale stand for themselves, and complex numbers for their magnitudes."""
    real = as_real(values).astype(np.float64)
    return (real - (info.zero_point or 0)) * info.scale if info.scale and is_quantized(info) else real


@dataclass(frozen=True, slots=True)
class Prediction:
    best: int
    rank: int | None = None  # Of the true class, from 0, if there are a label and scores.
    margin: float = 0.0  # How far the best score lies above that class's.
    has_nan: bool = False


class Scorer:
    """An output is a score for each class, the probability of the second of two classes, or a class's number."""

    def __init__(self, session: Session, position: int) -> None:
        if not 0 <= position < len(session.outputs):
            raise InputError(f"output is {position}; expected 0 to {len(session.outputs) - 1}")
        self.session, self.position, self.info = session, position, session.outputs[position]
        self.class_count = prod(self.info.shape)
        self._source = None
        if self.class_count == 1:
            self._source = _last_computation(session, self.info)
            op, operands = (self._source.op, self._source.reads) if self._source else ("", [])
            counts = {"LOGISTIC": 2, "SIGMOID": 2} | {
                name: prod(x.shape) for name in ("ARG_MAX", "ARGMAX") for x in operands
            }
            self.class_count = counts.get(op, 0)  # Any other single value says nothing of classes.

    def predict(self, outputs: Sequence[Array], label: int | None) -> Prediction | None:
        if not self.class_count or not outputs[self.position].size:
            return None
        scores = real_values(self.info, outputs[self.position].reshape(-1))
        if self._source and self._source.op.startswith("ARG"):
            return Prediction(int(scores[0]))
        scores = np.array([1 - scores[0], scores[0]]) if self._source else scores
        if has_nan := bool(np.isnan(scores[best := int(scores.argmax())])):
            scores = np.where(np.isnan(scores), -np.inf, scores)
            best = int(scores.argmax())
        if label is None:
            return Prediction(best, has_nan=has_nan)
        if scores.size != self.class_count:
            raise InputError(f"gives {scores.size} scores; expected {self.class_count}, as {self.info} declares")
        # A tie goes to the lowest class, as with argmax.
        rank = np.count_nonzero(scores[:label] >= scores[label]) + np.count_nonzero(scores[label:] > scores[label])
        margin = float(scores[best] - scores[label]) if scores[best] > scores[label] else 0.0
        return Prediction(best, int(rank), margin, has_nan)


def _last_computation(session: Session, info: TensorInfo) -> _debug.Layer | None:
    for layer in reversed(_debug.layers(session)):
        if any(written.index == info.index for written in layer.writes):
            if layer.op not in _KEEP_MEANING or not layer.reads:
                return layer
            info = layer.reads[0]
    return None
