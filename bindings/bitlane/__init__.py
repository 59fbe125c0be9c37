"""Runs quantized TFLite and TOSA models with the reference kernels' exact bytes."""

from bitlane import _core
from bitlane._errors import DeadlineExceeded, Error, InputError, ModelError, Overloaded, Unpredictable, UnsupportedError
from bitlane._limits import Limits
from bitlane._session import PlanStep, Runtime, Session, Stream, isas
from bitlane._tensors import TensorInfo

__version__ = _core.version

__all__ = [
    "DeadlineExceeded",
    "Error",
    "InputError",
    "Limits",
    "ModelError",
    "Overloaded",
    "PlanStep",
    "Runtime",
    "Session",
    "Stream",
    "TensorInfo",
    "Unpredictable",
    "UnsupportedError",
    "isas",
]
