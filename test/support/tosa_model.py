"""Builds TOSA models of any release.

    model = TosaModel("0.80")
    x = model.input("INT8", [2, 3])
    y = model.op("NEGATE", [x], "INT8", [2, 3], input1_zp=5, output_zp=0)
    session = bitlane.Session(model.binary(y))

Parameters have their 0.80 names. The builder stores each as an attribute or an operand, as the release requires.
"""

import functools
import itertools
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .flatbuffer import Schema

RELEASES = ["0.50", "0.60", "0.70", "0.80", "1.0", "1.1"]
DTYPES = {
    "BOOL": np.bool_,
    "INT4": np.int8,
    "INT8": np.int8,
    "UINT8": np.uint8,
    "INT16": np.int16,
    "UINT16": np.uint16,
    "INT32": np.int32,
    "INT48": np.int64,
    "INT64": np.int64,
    "FP16": np.float16,
    "FP32": np.float32,
}
# The operators that share each 0.x attribute table, where the table is not named after the operator.
SHARED_ATTRIBUTES = {
    "Pool": "AVG_POOL2D MAX_POOL2D",
    "Conv": "CONV2D CONV3D DEPTHWISE_CONV2D",
    "TransposeConv": "TRANSPOSE_CONV2D",
    "MatMul": "MATMUL",
    "FFT": "FFT2D",
    "Axis": "ARGMAX CONCAT DIM REVERSE REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM",
}


class Tensor(NamedTuple):
    name: str
    type: str
    shape: tuple


@functools.cache
def schema_of(release):
    root = "root_0_50" if release == "0.50" else "root_0_60"
    parts = ["operators_1"] if release.startswith("1.") else ["operators_0", root]
    folder = Path(__file__).parents[2] / "graph/tosa/schema"
    text = "".join((folder / f"{part}.fbs").read_text() for part in [*parts, "blocks"])
    version = 'table Version { _major: int; _minor: int; _patch: int; _draft: bool; } file_identifier "TOSA";'
    return Schema(text.replace("version: Unread", "version: Version") + version)


def encode(kind, values):
    """The bytes of a constant, as a list."""
    with np.errstate(over="ignore"):  # Large values become infinities in FP16.
        flat = np.asarray(values).astype(DTYPES[kind]).ravel()
    if kind == "INT4":
        nibbles = np.append(flat, [0] * (flat.size % 2)).astype(int) & 15
        return (nibbles[0::2] | nibbles[1::2] << 4).tolist()
    if kind == "INT48":
        return flat.view(np.uint8).reshape(-1, 8)[:, :6].ravel().tolist()
    return flat.view(np.uint8).tolist()


def random_values(rng, kind, shape):
    """Values over the type's whole range, with its extremes more frequent."""
    if kind == "BOOL":
        return np.asarray(rng.random(shape) < 0.5)
    if kind == "FP32":
        return np.asarray(rng.normal(0, 2, shape), np.float32)
    special = {"INT4": (-7, 7), "INT48": (-(2**47), 2**47 - 1)}
    low, high = special.get(kind) or (np.iinfo(DTYPES[kind]).min, np.iinfo(DTYPES[kind]).max)
    values = rng.integers(low, high, shape, endpoint=True)
    return np.where(rng.random(shape) < 0.1, rng.choice([low, 0, high], shape), values).astype(DTYPES[kind])


class TosaModel:
    """One block. The first is `main`; subgraph() makes the others."""

    def __init__(self, release="1.0", name="main", main=None):
        self.release = release
        self.schema = schema_of(release)
        self.block = {"name": name, "operators": [], "tensors": [], "shapes": [], "inputs": [], "outputs": []}
        self.inputs = []
        self.blocks = main.blocks if main else []
        self.blocks.append(self.block)
        self._numbers = main._numbers if main else itertools.count()

    @property
    def is_1x(self):
        return self.release.startswith("1.")

    def subgraph(self, name):
        return TosaModel(self.release, name, self)

    def tensor(self, kind, shape, **fields):
        tensor = Tensor(f"t{next(self._numbers)}", kind, tuple(int(size) for size in shape))
        self.block["tensors"].append({"name": tensor.name, "type": kind, "shape": list(tensor.shape), **fields})
        return tensor

    def input(self, kind, shape):
        self.inputs.append(self.tensor(kind, shape))
        self.block["inputs"].append(self.inputs[-1].name)
        return self.inputs[-1]

    def constant(self, kind, values):
        tensor = self.tensor(kind, np.shape(values), data=encode(kind, values))
        self.add("CONST", [], [tensor])
        return tensor

    def shape(self, rank, values=None):
        """A 1.x shape: a constant if it has values."""
        shape = Tensor(f"s{next(self._numbers)}", "SHAPE", (rank,))
        self.block["shapes"].append({"name": shape.name, "rank": rank, "data": encode("INT64", values or [])})
        if values is not None:
            self.add("CONST_SHAPE", [], [shape])
        return shape

    def op(self, name, inputs, kind, shape, /, **parameters):
        """Adds an operator with one result, of this type and shape."""
        output = self.tensor(kind, shape)
        self.add(name, inputs, [output], **parameters)
        return output

    def add(self, name, inputs, outputs, /, **parameters):
        parameters = {key: np.asarray(value).tolist() for key, value in parameters.items()}
        if self.is_1x:
            inputs = [*inputs, *self._move_to_operands(name, inputs, outputs, parameters)]
            tag = self.schema.enums["AttributeType"][1][self.schema.enums["Op"][1].index(name)]
        else:
            self._store_as_0x(inputs, parameters)
            shared = [table for table, names in SHARED_ATTRIBUTES.items() if name in names.split()]
            tag = (shared[0] if shared else name.title().replace("_", "")) + "Attribute"
        operator = {"op": name, "inputs": [t.name for t in inputs], "outputs": [t.name for t in outputs]}
        if tag in self.schema.unions["Attribute"]:
            operator |= {"attribute_type": tag, "attribute": parameters}
        self.block["operators"].append(operator)

    def returns(self, *outputs):
        self.block["outputs"] = [tensor.name for tensor in outputs]
        return self.block["name"]

    def root(self, *outputs):
        """The file as nested dicts."""
        self.returns(*outputs)
        major, minor = map(int, self.release.split("."))
        root = {"version": {"_major": major, "_minor": minor, "_patch": 0, "_draft": self.release == "1.1"}}
        if self.release == "0.50":
            return root | {"blocks": self.blocks}
        if self.release == "0.60":
            return root | {"regions": [{"name": "main", "blocks": self.blocks}]}
        return root | {"regions": [{"name": block["name"], "blocks": [block]} for block in self.blocks]}

    def binary(self, *outputs):
        return self.schema.pack(self.root(*outputs))

    def json(self, *outputs):
        return json.dumps(self.root(*outputs)).encode()

    def _store_as_0x(self, inputs, parameters):
        for key, stem in [("min_val", "min"), ("max_val", "max"), ("pad_const", "pad_const")]:
            if key in parameters and inputs[0].type == "FP32":
                value = parameters.pop(key)
                parameters[f"{stem}_fp"] = value if self.release == "0.50" else encode("FP32", value)
            elif key in parameters:
                parameters[f"{stem}_int"] = int(parameters.pop(key))

    def _move_to_operands(self, name, inputs, outputs, parameters):
        """Rewrites `parameters` as 1.x attributes, and returns the operands that the others become."""
        first, second = (inputs[i].type if i < len(inputs) else None for i in (0, 1))
        result = outputs[0].type if outputs else None
        for key in list(parameters):
            if key.endswith("_branch"):
                parameters[key.replace("_branch", "_graph")] = parameters.pop(key)
            elif key in ("min_val", "max_val"):
                parameters[key] = encode(first, parameters[key])
        if name == "RESCALE":
            parameters.setdefault("rounding_mode", "DOUBLE_ROUND" if parameters.get("double_round") else "SINGLE_ROUND")
            parameters.pop("double_round", None)
        if "CONV" in name or "AVG_POOL" in name:
            parameters.setdefault("acc_type", result if "CONV" in name or first == "FP32" else "INT32")
        if name in ("CLAMP", "MAXIMUM", "MINIMUM", "REDUCE_MAX", "REDUCE_MIN") or "MAX_POOL" in name or "ARG" in name:
            parameters.setdefault("nan_mode", "PROPAGATE")
        window = {"kernel": "SHAPE", "stride": "SHAPE", "pad": "SHAPE"} if name.endswith("_ADAPTIVE") else {}
        operands = {
            "multiplier": "INT32" if parameters.get("scale32") else "INT16",
            "shift": "INT8",
            **dict.fromkeys(["input_zp", "input1_zp", "a_zp", "table"], first),
            **dict.fromkeys(["weight_zp", "b_zp"], second),
            "output_zp": result,
            **dict.fromkeys(["padding", "new_shape", "start", "size", "multiples"], "SHAPE"),
            **dict.fromkeys(["scale", "offset", "border"], "SHAPE"),
            "pad_const": first,
            "row_count": "INT32",
            **window,
        }
        given = [(kind, np.ravel(parameters.pop(key)).tolist()) for key, kind in operands.items() if key in parameters]
        return [self.shape(len(v), v) if kind == "SHAPE" else self.constant(kind, v) for kind, v in given]
