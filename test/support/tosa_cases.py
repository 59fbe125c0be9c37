"""Random TOSA models with inputs. A name and a seed give the same computation in every release."""

import math
import zlib

import numpy as np

from .tosa_model import DTYPES, TosaModel, random_values

GENERATORS = {}
INTEGERS = ["INT8", "INT16", "INT32"]
CONVOLUTION_TYPES = [("INT8", "INT8", "INT32"), ("INT8", "INT4", "INT32"), ("INT16", "INT8", "INT48"), ("FP32",) * 3]


class Case(TosaModel):
    def __init__(self, name="", seed=0, release="1.0"):
        """Without a name, the model starts empty."""
        super().__init__(release)
        self.rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
        self.arrays = []
        self.result = GENERATORS[name](self, name) if name else None

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high, count=None):
        return np.asarray(self.rng.integers(low, high, count, endpoint=True)).tolist()

    def any_shape(self, least_rank=0):
        return self.between(1, 5, self.between(least_rank, 4))

    def broadcastable(self, shape):
        return [self.pick([1, size, size]) for size in shape]

    def values(self, kind, shape, bounds=None):
        if bounds is None:
            return random_values(self.rng, kind, shape)
        draw = self.rng.uniform if kind == "FP32" else self.rng.integers
        return np.asarray(draw(*bounds, shape)).astype(DTYPES[kind])

    def feed(self, kind, shape, bounds=None):
        """An input. `bounds` is a half-open range."""
        self.arrays.append(self.values(kind, shape, bounds))
        return self.input(kind, shape)

    def feed_or_fix(self, kind, shape, bounds=None):
        is_constant = self.between(0, 2) > 0 or kind in ("INT4", "INT48")
        return self.constant(kind, self.values(kind, shape, bounds)) if is_constant else self.feed(kind, shape, bounds)

    def zero_point(self, kind):
        return self.pick([0, -128, 127, self.between(-128, 127)]) if kind == "INT8" else 0

    def rescale(self, x, kind, shift, multiplier=None, **parameters):
        """A RESCALE with random multipliers, and zero points where the types allow them."""
        per_channel = multiplier is None and len(x.shape) > 0 and self.between(0, 1) == 1
        count = x.shape[-1] if per_channel else 1
        scale32 = x.type != "INT48"
        top = 2**31 if scale32 else 2**15
        defaults = {
            "multiplier": [multiplier] if multiplier else self.between(top // 2, top - 1, count),
            "shift": [shift] * count,
            "scale32": scale32,
            "double_round": scale32 and self.between(0, 3) > 0,
            "per_channel": per_channel,
            "input_zp": self.zero_point(x.type),
            "output_zp": self.zero_point(kind),
        }
        return self.op("RESCALE", [x], kind, x.shape, **(defaults | parameters))

    def clamp(self, x):
        low, high = np.sort(self.values(x.type, [2]))
        return self.op("CLAMP", [x], x.type, x.shape, min_val=low, max_val=high)


def assert_same(got, want, note):
    if want.dtype == np.float32:
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=2e-4, err_msg=note, strict=True)
    else:
        np.testing.assert_array_equal(got, want, err_msg=note, strict=True)


def generates(*names):
    def register(generator):
        GENERATORS.update(dict.fromkeys(names, generator))
        return generator

    return register


WIDE = ["INT32", "FP32"]
UNARY = {
    **{
        name: (["FP32"], None)
        for name in ["CEIL", "FLOOR", "EXP", "RECIPROCAL", "SIGMOID", "TANH", "SIN", "COS", "ERF"]
    },
    **{name: (["FP32"], (0.01, 50)) for name in ["LOG", "RSQRT"]},
    "ABS": (WIDE, (1 - 2**31, 2**31)),
    "CLZ": (["INT32"], (-100, 2**20)),
    "BITWISE_NOT": (INTEGERS, None),
    "LOGICAL_NOT": (["BOOL"], None),
}
BINARY = {
    **dict.fromkeys(["ADD", "SUB", "MAXIMUM", "MINIMUM"], (WIDE, (-(2**30), 2**30))),
    **{name: (["INT32"], (-3, 3)) for name in ["EQUAL", "GREATER", "GREATER_EQUAL"]},
    **{f"BITWISE_{name}": (INTEGERS, None) for name in ["AND", "OR", "XOR"]},
    **{f"LOGICAL_{name}": (["BOOL"], None) for name in ["AND", "OR", "XOR"]},
    "POW": (["FP32"], (0.1, 4)),
}


@generates(*UNARY)
def unary(case, name):
    kinds, bounds = UNARY[name]
    x = case.feed(case.pick(kinds), case.any_shape(), bounds)
    return case.op(name, [x], x.type, x.shape)


def pair(case, name, kind, result, bounds=(None, None), **parameters):
    shape = case.any_shape()
    a = case.feed(kind, case.broadcastable(shape), bounds[0])
    b = case.feed_or_fix(kind, case.broadcastable(shape), bounds[1])
    return case.op(name, [a, b], result, np.broadcast_shapes(a.shape, b.shape), **parameters)


@generates(*BINARY)
def binary(case, name):
    kinds, bounds = BINARY[name]
    kind = case.pick(kinds)
    return pair(case, name, kind, "BOOL" if name.startswith(("EQUAL", "GREATER")) else kind, (bounds, bounds))


@generates("ARITHMETIC_RIGHT_SHIFT", "LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT")
def shift(case, name):
    kind = case.pick(INTEGERS)
    parameters = {"round": case.pick([False, True])} if name.startswith("ARITHMETIC") else {}
    return pair(case, name, kind, kind, (None, (0, int(kind[3:]))), **parameters)


@generates("INTDIV")
def divide(case, name):
    return pair(case, name, "INT32", "INT32", (None, case.pick([(1, 9), (-9, -1), (1, 2**31)])))


@generates("MUL")
def multiply(case, name):
    kind = case.pick([*INTEGERS, "INT32", "FP32"])
    shift = case.pick([0, 31, case.between(1, 63)]) if kind == "INT32" else 0
    limit = 2 ** min(15 + shift // 2, 31) - 1
    bounds = (-limit, limit) if shift else None
    return pair(case, name, kind, "FP32" if kind == "FP32" else "INT32", (bounds, bounds), shift=shift)


@generates("NEGATE")
def negate(case, name):
    kind = case.pick([*INTEGERS, "FP32"])
    x = case.feed(kind, case.any_shape(), (1 - 2**31, 2**31) if kind == "INT32" else None)
    return case.op(name, [x], kind, x.shape, input1_zp=case.zero_point(kind), output_zp=case.zero_point(kind))


@generates("CLAMP")
def clamp(case, _):
    return case.clamp(case.feed(case.pick(["INT8", "INT16", "FP32"]), case.any_shape()))


@generates("SELECT")
def select(case, name):
    kind, shape = case.pick(["BOOL", *INTEGERS, "FP32"]), case.any_shape()
    inputs = [case.feed(kind, case.broadcastable(shape)) for kind in ("BOOL", kind, kind)]
    return case.op(name, inputs, kind, np.broadcast_shapes(*(x.shape for x in inputs)))


@generates("CAST")
def cast(case, name):
    integer = case.pick(INTEGERS)
    other = case.pick([kind for kind in ["BOOL", *INTEGERS, "FP32"] if kind != integer])
    source, result = case.pick([(integer, other), (other, integer)])
    x = case.feed(source, case.any_shape())
    if source == "FP32":  # Ties, and values that saturate.
        case.arrays[0] = np.asarray(np.round(case.arrays[0] * 4) * case.pick([0.5, 50, 1e9]), np.float32)
    return case.op(name, [x], result, x.shape)


@generates("TABLE")
def table(case, name, x=None):
    x = x or case.feed(case.pick(["INT8", "INT16"]), case.any_shape())
    if x.type == "INT8":
        return case.op(name, [x], "INT8", x.shape, table=case.values("INT8", [256]))
    return case.op(name, [x], "INT32", x.shape, table=case.values("INT16", [513], (-(2**14), 2**14)))


@generates("RESCALE")
def rescale(case, _):
    source, result = case.pick(INTEGERS), case.pick(INTEGERS)
    scale32 = case.between(0, 3) > 0
    bits = case.between(4, 31) if source == "INT32" else int(source[3:])
    x = case.feed(source, case.any_shape(), (-(2 ** (bits - 1)), 2 ** (bits - 1)))
    shift = bits + (31 if scale32 else 15) - case.between(1, min(int(result[3:]) + 2, 28))
    if scale32:
        return case.rescale(x, result, shift, case.pick([None, None, 2**30]))
    return case.rescale(x, result, max(shift, 2), case.between(1, 2**15 - 1), scale32=False, double_round=False)


@generates("unsigned RESCALE")
def unsigned_rescale(case, _):
    bits, other, side = case.pick([8, 16]), case.pick(["INT8", "INT16"]), case.pick(["input", "output"])
    other = "INT16" if bits == 16 else other
    zero_point = case.between(0, 255) if bits == 8 else case.pick([0, 32768])
    source, result = (f"INT{bits}", other) if side == "input" else (other, f"INT{bits}")
    flags = {f"{side}_unsigned": True, f"{side}_zp": zero_point}
    return case.rescale(case.feed(source, case.any_shape()), result, case.between(30, 33), **flags)


REDUCTIONS = {
    "REDUCE_ALL": ["BOOL"],
    "REDUCE_ANY": ["BOOL"],
    "REDUCE_MAX": [*INTEGERS, "FP32"],
    "REDUCE_MIN": [*INTEGERS, "FP32"],
    "REDUCE_PRODUCT": ["FP32"],
    "REDUCE_SUM": WIDE,
    "ARGMAX": ["INT8", "INT16", "FP32"],
}


def reduce_along(case, name, x, axis):
    shape = list(x.shape)
    shape[axis : axis + 1] = [] if name == "ARGMAX" else [1]
    return case.op(name, [x], "INT32" if name == "ARGMAX" else x.type, shape, axis=axis)


@generates(*REDUCTIONS)
def reduction(case, name):
    kind = case.pick(REDUCTIONS[name])
    bounds = {"INT32": (-(2**28), 2**28), "INT8": case.pick([None, (-128, -126)])}.get(kind)
    x = case.feed(kind, case.any_shape(1), bounds)
    return reduce_along(case, name, x, case.between(0, len(x.shape) - 1))


def transpose(case, x, perms):
    return case.op("TRANSPOSE", [x], x.type, [x.shape[axis] for axis in perms], perms=perms)


def pad(case, x, padding, fill):
    shape = np.add(x.shape, np.reshape(padding, (-1, 2)).sum(1))
    return case.op("PAD", [x], x.type, shape, padding=np.ravel(padding), pad_const=fill)


def reshape(case, x, shape):
    return case.op("RESHAPE", [x], x.type, shape, new_shape=shape)


@generates("CONCAT", "IDENTITY", "PAD", "RESHAPE", "REVERSE", "SLICE", "TILE", "TRANSPOSE")
def layout(case, name):
    x = case.feed(case.pick(["BOOL", *INTEGERS, "FP32"]), case.any_shape(1))
    shape, rank = list(x.shape), len(x.shape)
    axis = case.between(0, rank - 1)
    if name == "CONCAT":
        sizes = case.between(1, 3, case.between(0, 3))
        others = [case.feed_or_fix(x.type, [*shape[:axis], size, *shape[axis + 1 :]]) for size in sizes]
        shape[axis] += sum(sizes)
        return case.op(name, [x, *others], x.type, shape, axis=axis)
    if name == "PAD":
        return pad(case, x, case.between(0, 2, 2 * rank), case.values(x.type, []))
    if name == "RESHAPE":
        return reshape(case, x, [math.prod(shape[axis:]), 1, *shape[:axis]])
    if name == "SLICE":
        start = [case.between(0, size - 1) for size in shape]
        size = [case.between(1, size - first) for size, first in zip(shape, start, strict=True)]
        return case.op(name, [x], x.type, size, start=start, size=size)
    if name == "TILE":
        multiples = case.between(1, 3, rank)
        return case.op(name, [x], x.type, np.multiply(shape, multiples), multiples=multiples)
    if name == "TRANSPOSE":
        return transpose(case, x, case.rng.permutation(rank))
    return case.op(name, [x], x.type, shape, **({"axis": axis} if name == "REVERSE" else {}))


@generates("GATHER", "SCATTER")
def indexed(case, name):
    kind, (batch, rows, channels) = case.pick([*INTEGERS, "FP32"]), case.between(1, 5, 3)
    values, count = case.feed(kind, [batch, rows, channels]), case.between(1, rows)
    if name == "GATHER":
        return case.op(
            name, [values, case.feed_or_fix("INT32", [batch, count], (0, rows))], kind, [batch, count, channels]
        )
    indices = case.constant("INT32", [case.rng.permutation(rows)[:count] for _ in range(batch)])
    return case.op(name, [values, indices, case.feed(kind, [batch, count, channels])], kind, values.shape)


def window(case, sizes, pooling=False):
    """Attributes, kernel sizes and output sizes of a window that fits `sizes` exactly."""
    axes = []
    while len(axes) < len(sizes):
        taps, stride, dilation = case.between(1, 4), case.between(1, 3), 1 if pooling else case.pick([1, 1, 2])
        before, after = case.between(0, taps - 1 if pooling else 4, 2)
        slack = sizes[len(axes)] + before + after - (taps - 1) * dilation - 1
        if slack >= 0 and slack % stride == 0:
            axes.append((taps, stride, dilation, [before, after], slack // stride + 1))
    taps, stride, dilation, padding, output = map(list, zip(*axes, strict=True))
    extent = {"kernel": taps} if pooling else {"dilation": dilation}
    return {"stride": stride, "pad": np.ravel(padding), **extent}, taps, output


def convolve(case, name, x, weight_kind, sum_kind, input_zp):
    batch, *sizes, channels = x.shape
    outputs = case.pick([1, 3, 8, 17])
    attributes, taps, output = window(case, sizes)
    filter_shape = [outputs, *taps, channels]
    if name == "DEPTHWISE_CONV2D":
        filter_shape = [*taps, channels, case.between(1, 2)]
        outputs = channels * filter_shape[-1]
    elif name == "TRANSPOSE_CONV2D":
        spread = (np.array(sizes) - 1) * attributes["stride"] + taps
        out_pad = [
            [case.between(-min(k - 1, (n - 1) // 2), 3) for _ in "ab"] for k, n in zip(taps, spread, strict=True)
        ]
        attributes, output = {"stride": attributes["stride"], "out_pad": np.ravel(out_pad)}, spread + np.sum(out_pad, 1)
    weights = case.feed_or_fix(weight_kind, filter_shape)
    bias = case.feed_or_fix(sum_kind, [outputs], None if sum_kind == "FP32" else (-(2**14), 2**14))
    zero_points = {"input_zp": input_zp, "weight_zp": case.pick([0, case.zero_point(weight_kind)])}
    return case.op(name, [x, weights, bias], sum_kind, [batch, *output, outputs], **attributes, **zero_points)


def image(case, kind, axes=2):
    return case.feed(kind, [case.between(1, 2), *case.between(1, 7, axes), case.pick([1, 3, 4, 19])])


@generates("CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D")
def convolution(case, name):
    kind, weight_kind, sum_kind = case.pick(CONVOLUTION_TYPES)
    x = image(case, kind, 3 if name == "CONV3D" else 2)
    return convolve(case, name, x, weight_kind, sum_kind, case.zero_point(kind))


@generates("MATMUL")
def matmul(case, name, kinds=(("INT8", "INT32"), ("INT16", "INT48"), ("FP32", "FP32"))):
    (kind, sum_kind), batch, (rows, depth, columns) = case.pick(kinds), case.pick([1, 1, 3]), case.between(1, 20, 3)
    inputs = [case.feed(kind, [batch, rows, depth]), case.feed_or_fix(kind, [batch, depth, columns])]
    return case.op(
        name, inputs, sum_kind, [batch, rows, columns], a_zp=case.zero_point(kind), b_zp=case.zero_point(kind)
    )


@generates("AVG_POOL2D", "MAX_POOL2D")
def pool(case, name, x=None):
    x = x or image(case, case.pick(["INT8", "INT16", "FP32"]))
    attributes, _, output = window(case, x.shape[1:3], pooling=True)
    if name == "AVG_POOL2D":
        attributes |= {"input_zp": case.zero_point(x.type), "output_zp": case.zero_point(x.type)}
    return case.op(name, [x], x.type, [x.shape[0], *output, x.shape[3]], **attributes)


@generates("RESIZE")
def resize(case, name):
    kind, wide = case.pick([("INT8", "INT32"), ("INT16", "INT48"), ("FP32", "FP32")])
    x, mode = image(case, kind), case.pick(["NEAREST", "BILINEAR"])
    axes = []
    while len(axes) < 2:
        unit, step = np.multiply(case.between(1, 6, 2), case.pick([1, 2, 341])).tolist()
        offset, count = case.between(-unit, unit), case.between(1, 12)
        border = offset + (count - 1) * step - (x.shape[1 + len(axes)] - 1) * unit
        if -16 * unit <= border < unit:
            axes.append(([unit, step], offset, border, count))
    scale, offset, border, output = zip(*axes, strict=True)
    parameters = {"scale": np.ravel(scale), "offset": offset, "border": border, "mode": mode}
    return case.op(name, [x], wide if mode == "BILINEAR" else kind, [x.shape[0], *output, x.shape[3]], **parameters)


@generates("COND_IF")
def branch(case, name):
    shape, names = case.any_shape(), {}
    for role, operator in [("then", "ADD"), ("else", "SUB")]:
        block = case.subgraph(role)
        inputs = [block.input("INT32", shape) for _ in "ab"]
        names[f"{role}_branch"] = block.returns(block.op(operator, inputs, "INT32", shape))
    inputs = [case.feed("BOOL", []), *(case.feed("INT32", shape, (-999, 999)) for _ in "ab")]
    return case.op(name, inputs, "INT32", shape, **names)


@generates("WHILE_LOOP")
def loop(case, name):
    shape, condition, body = case.any_shape(), case.subgraph("condition"), case.subgraph("body")
    turns, _ = condition.input("INT32", []), condition.input("INT32", shape)
    condition.returns(condition.op("GREATER", [turns, condition.constant("INT32", 0)], "BOOL", []))
    turns, x = body.input("INT32", []), body.input("INT32", shape)
    body.returns(
        body.op("SUB", [turns, body.constant("INT32", 1)], "INT32", []), body.op("ADD", [x, x], "INT32", shape)
    )
    results = [case.tensor("INT32", []), case.tensor("INT32", shape)]
    inputs = [case.feed("INT32", [], (0, 6)), case.feed("INT32", shape, (-999, 999))]
    case.add(name, inputs, results, cond_branch="condition", body_branch="body")
    return results[1]


# The sequences that converters write for one quantized layer, and which the rewrites fuse.


@generates("CONV2D layer", "DEPTHWISE_CONV2D layer", "TRANSPOSE_CONV2D layer", "CONV3D layer")
def convolution_layer(case, name):
    kind, weight_kind, sum_kind = case.pick(CONVOLUTION_TYPES[:3])
    x, zero_point = image(case, kind, 3 if "3D" in name else 2), case.zero_point(kind)
    if case.between(0, 1):
        padding = [0, 0, *case.between(0, 2, 2 * len(x.shape) - 4), 0, case.pick([0, 0, 0, 1])]
        x = pad(case, x, padding, case.pick([zero_point, zero_point, 1]))
    sums = convolve(case, name.split()[0], x, weight_kind, sum_kind, zero_point)
    return case.clamp(case.rescale(sums, kind, 24 if kind == "INT16" else 40))


@generates("MATMUL layer")
def matmul_layer(case, _):
    sums = matmul(case, "MATMUL", [("INT8", "INT32")])
    shape = case.pick([sums.shape[1:] if sums.shape[0] == 1 else sums.shape, [math.prod(sums.shape)]])
    return case.clamp(case.rescale(reshape(case, sums, shape), "INT8", 40))


def widen(case, x):
    """Scales x to int32 in one of the ways that converters do."""
    room = 20 if x.type == "INT8" else 14
    shifted = case.rescale(x, "INT32", 30 - room + case.between(0, 1), case.pick([2**30, 2**30, 1234567890]))
    if case.between(0, 2) == 0:
        amount = case.constant("INT32", np.full([1] * len(x.shape), room))
        shifted = case.op("LOGICAL_LEFT_SHIFT", [case.op("CAST", [x], "INT32", x.shape), amount], "INT32", x.shape)
    return case.rescale(shifted, "INT32", 32, case.between(2**30, 2**31 - 1)) if case.between(0, 1) else shifted


def combine(case, name, a, b):
    shape = np.broadcast_shapes(a.shape, b.shape)
    if name == "MUL":
        result = case.op(name, [case.rescale(x, "INT32", 30, 2**30) for x in (a, b)], "INT32", shape, shift=0)
        shift = 30 + int(a.type[3:])
    else:
        result = case.op(name, [widen(case, a), widen(case, b)], "INT32", shape)
        shift = 51 if a.type == "INT8" else 45
    return case.rescale(result, a.type, shift, case.between(2**30, 2**31 - 1))


@generates("ADD layer", "SUB layer", "MUL layer")
def arithmetic_layer(case, name):
    kind, shape = case.pick(["INT8", "INT16"]), case.any_shape()
    a, b = case.feed(kind, shape), case.feed_or_fix(kind, case.broadcastable(shape))
    return case.clamp(combine(case, name.split()[0], *case.pick([(a, b), (b, a)])))


@generates("RESIZE layer")
def resize_layer(case, _):
    x = resize(case, "RESIZE")
    return case.rescale(x, "INT16", 35 if x.type == "INT32" else 20) if x.type in ("INT32", "INT48") else x


@generates("mean layer")
def mean_layer(case, _, x=None):
    x = x or image(case, case.pick(["INT8", "INT16"]))
    sums = case.rescale(x, "INT32", 30, 2**30)
    for axis in case.rng.permutation(4)[: case.between(1, 3)]:
        sums = reduce_along(case, "REDUCE_SUM", sums, axis)
    return case.rescale(sums, x.type, 35, case.between(2**30, 2**31 - 1))


@generates("MAX_POOL2D layer")
def pool_layer(case, _):
    x = case.op("CLAMP", [x := image(case, "INT8")], "INT8", x.shape, min_val=-5, max_val=127)
    return pool(case, "MAX_POOL2D", pad(case, x, [0, 0, *case.between(0, 1, 4), 0, 0], case.pick([-128, -5, -4, 90])))


@generates("network")
def network(case, _):
    """A random graph of int8 images that shares its tensors, with transposes and pointwise chains."""
    tensors = [image(case, "INT8")]
    for _ in range(case.between(2, 9)):
        x = case.pick([tensors[-1], tensors[-1], case.pick(tensors)])
        partner = case.pick([other for other in tensors if other.shape == x.shape])
        steps = [
            lambda x=x: transpose(case, x, case.pick([[0, 3, 1, 2], [0, 2, 3, 1]])),
            lambda x=x: transpose(case, x, case.pick([[0, 3, 1, 2], [0, 2, 3, 1]])),
            lambda x=x: pad(case, x, case.between(0, 1, 8), case.between(-128, 127)),
            lambda x=x: case.op("REVERSE", [x], "INT8", x.shape, axis=case.between(0, 3)),
            lambda x=x: case.op("TABLE", [x], "INT8", x.shape, table=case.values("INT8", [256])),
            lambda x=x: case.rescale(x, "INT8", 31),
            lambda x=x: case.rescale(table(case, "TABLE", case.rescale(x, "INT16", 24, 2**30)), "INT8", 45),
            lambda x=x: case.clamp(x),
            lambda x=x: mean_layer(case, "", x),
            lambda x=x, y=partner: combine(case, case.pick(["ADD", "SUB", "MUL"]), x, y),
            lambda x=x: combine(case, "MUL", x, case.feed_or_fix("INT8", case.broadcastable(x.shape))),
            lambda x=x, y=partner: case.op("CONCAT", [x, y], "INT8", [*x.shape[:3], 2 * x.shape[3]], axis=3),
            lambda x=x: case.rescale(convolve(case, "DEPTHWISE_CONV2D", x, "INT8", "INT32", 3), "INT8", 39),
        ]
        tensors.append(case.pick(steps)())
    return tensors[-1]
