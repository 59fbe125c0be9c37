"""Cases of complex64, float64 and uint64, which few operators take."""

import numpy as np

from support.tflite_model import SCHEMA

from .case import Case
from .elementwise import CASTABLE

# fmt: off
MOVERS = [
    "BATCH_TO_SPACE_ND", "BROADCAST_TO", "DILATE", "DYNAMIC_UPDATE_SLICE", "EXPAND_DIMS", "FILL", "MIRROR_PAD", "RANK",
    "RESHAPE", "SELECT", "SELECT_V2", "SHAPE", "SLICE", "SPACE_TO_BATCH_ND", "SQUEEZE", "STABLEHLO_GATHER",
    "STABLEHLO_PAD", "STRIDED_SLICE", "TILE", "TRANSPOSE",
]
# fmt: on
USES = [
    *((operator, dtype) for operator in MOVERS for dtype in ("complex64", "float64", "uint64")),
    *((operator, "complex64") for operator in ("CAST", "COMPLEX_ABS", "IMAG", "MUL", "REAL", "RFFT2D")),
    ("CAST", "float64"),
]


class WideCase(Case):
    """An operator's float32 case with another type in place of float32, or a model of that operator alone."""

    def __init__(self, operator, seed, dtype):
        super().__init__(operator, seed, "float32")
        self.wide = dtype
        if operator in MOVERS:
            self.widen()
        else:
            self.start_anew()
        self.file = SCHEMA.pack(self.root)

    def wide_values(self, shape):
        """They use every part of the type."""
        if self.wide == "uint64":
            return np.asarray(self.rng.integers(2**64, size=shape, dtype=np.uint64))
        real, imaginary = self.rng.uniform(0, 100, [2, *shape])
        return np.asarray(real + 1j * imaginary if self.wide == "complex64" else real, self.wide)

    def widen(self):
        self.arrays = [self.wide_values(x.shape) if x.dtype == np.float32 else x for x in self.arrays]
        for tensor in (tensor for tensor in self.fields["tensors"] if tensor["type"] == "FLOAT32"):
            tensor["type"] = self.wide.upper()
            if "buffer" in tensor:
                data = np.frombuffer(self.wide_values(tensor["shape"]).tobytes(), np.uint8)
                self.root["buffers"][tensor["buffer"]]["data"] = data

    def start_anew(self):
        for part in (*self.fields.values(), self.root["operator_codes"], self.arrays):
            part.clear()
        shape = self.shape()
        if self.operator == "RFFT2D":
            inputs = [self.operand([*shape[:1], 4, 8]), self.constant([4, 8])]
            self.output(self.apply(inputs, self.tensor([*shape[:1], 4, 5], self.wide)))
            return
        x = self.feed(self.wide_values(shape))
        if self.operator == "MUL":
            self.output(self.apply([x, self.feed(self.wide_values(shape))], self.tensor(shape, self.wide)))
        elif self.operator == "CAST":
            for other in (*CASTABLE, "complex64", "float64"):
                y = self.apply([x], self.tensor(shape, other))
                self.output(y, self.apply([y], self.tensor(shape, self.wide)))
        else:
            self.output(self.apply([x], self.tensor(shape, "float32")))
