import numpy as np
from flatbuffers import flexbuffers

from .case import ACTIVATIONS, NUMERIC, QUANTIZED, generates

SIGNED = ["int8", "int16", "float32"]


def pair(case):
    """Returns two operands and the shape they broadcast to."""
    shape = case.shape()
    shapes = case.broadcastable(shape), case.broadcastable(shape)
    second = case.feed_or_constant(case.values(shapes[1]), **case.quantization())
    return case.operand(shapes[0]), second, np.broadcast_shapes(*shapes)


@generates("ADD", "SUB", "MUL", types=[*NUMERIC, "int32", "int64"])
def arithmetic(case):
    a, b, shape = pair(case)
    y = case.result(shape, 16)
    options = {"fused_activation_function": case.pick(*ACTIVATIONS)}
    if case.operator != "MUL":
        options["pot_scale_int16"] = case.flip()
        if case.dtype == "int16" and case.flip():
            for tensor, shift in [(a, 0), (b, case.between(0, 4)), (y, 0)]:
                tensor.fields["quantization"]["scale"] = [2.0 ** -(12 + shift)]
    return case.apply([a, b], y, **options)


@generates("SQUARED_DIFFERENCE", types=[*SIGNED, "int8"])
def squared_difference(case):
    a, b, shape = pair(case)
    return case.apply([a, b], case.result(shape, 64))


def divide(case, **options):
    shape = case.shape()
    quantization = case.quantization()
    divisors = case.values(case.broadcastable(shape))
    zero = quantization.get("zero_point", 0)
    divisors[divisors == zero] = zero ^ 1
    return case.apply([case.operand(shape), case.feed(divisors, **quantization)], case.result(shape), **options)


@generates("DIV", types=[*NUMERIC, "int32"])
def div(case):
    return divide(case, fused_activation_function=case.pick(*ACTIVATIONS))


generates("FLOOR_DIV", "FLOOR_MOD", types=["float32", "int32", "int16"])(divide)


@generates("POW", types=["float32", "int32"])
def power(case):
    shape = case.shape()
    base = case.feed(case.values(shape, low=0 if case.dtype == "float32" else -9, high=9))
    return case.apply([base, case.feed(case.values(case.broadcastable(shape), low=0, high=5))], case.result(shape))


@generates("MINIMUM", "MAXIMUM", types=[*NUMERIC, "int32", "int64"])
@generates("LOGICAL_AND", "LOGICAL_OR", types=["bool"])
@generates("BITWISE_XOR", types=["int8", "int16", "int32"])
def raw_binary(case):
    a, b, shape = pair(case)
    return case.apply([a, b], case.like(a, shape))


@generates("RIGHT_SHIFT", types=["int32"])
def right_shift(case):
    shape = case.shape()
    return case.apply([case.operand(shape), case.feed(case.values(shape, low=-2, high=34))], case.result(shape))


@generates("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", types=[*NUMERIC, "int32", "int64"])
def comparison(case):
    a, b, shape = pair(case)
    return case.apply([a, b], case.tensor(shape, "bool"))


@generates("SELECT", "SELECT_V2", types=[*NUMERIC, "int32"])
def select(case):
    shape = case.shape()
    v2 = case.operator == "SELECT_V2"
    condition = case.feed(case.values(case.broadcastable(shape) if v2 else case.pick(shape, shape[:1], []), "bool"))
    a = case.operand(shape)
    b = case.feed(case.values(case.broadcastable(shape) if v2 else shape), **a.quantization)
    return case.apply([condition, a, b], case.like(a, shape))


@generates("ADD_N", types=["float32", "int32", "int8"])
def add_n(case):
    first = case.operand(case.shape())
    others = [case.feed(case.values(first.shape), **first.quantization) for _ in range(case.between(1, 3))]
    return case.apply([first, *others], case.result(first.shape, 16))


@generates("PRELU")
def prelu(case):
    shape = case.shape(2, 4)
    dtype = "int8" if case.dtype == "int16" else case.dtype
    alpha = case.constant(case.values(case.broadcastable(shape), dtype), **case.quantization(2, dtype))
    return case.apply([case.operand(shape), alpha], case.result(shape))


@generates("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "ELU", "EXP")
@generates("HARD_SWISH", types=["int8", "uint8", "float32"])
@generates("ABS", types=[*SIGNED, "int32"])
@generates("NEG", types=[*SIGNED, "int32"])
@generates("SIGN", types=["float32", "int32"])
@generates("SIN", "COS", "SQUARE", "FLOOR", "CEIL", types=["float32"])
@generates("LOGICAL_NOT", types=["bool"])
def unary(case, **options):
    return case.apply([case.operand([3, 200], 12)], case.result([3, 200]), **options)


generates("GELU")(lambda case: unary(case, approximate=case.flip()))
generates("LEAKY_RELU")(lambda case: unary(case, alpha=case.pick(0.25, -0.5, case.real(case.rng.uniform(-1, 2)))))


@generates("ROUND", types=["float32"])
def round_to_even(case):
    return case.apply([case.feed(np.round(case.values([50]) * 4) / 4)], case.result([50]))


@generates("SQRT", "RSQRT", "LOG", types=SIGNED)
def of_positive(case):
    quantization = case.quantization()
    x = case.feed(case.values([600], low=quantization.get("zero_point", 0.01)), **quantization)
    return case.apply([x], case.result([600]))


@generates("LOGISTIC", "TANH")
def squashing(case):
    quantization = {}
    if case.quantized:
        limits = np.iinfo(case.dtype)
        one_sided = case.operator == "LOGISTIC" and limits.bits == 8
        quantization["scale"] = 2.0 ** (-8 if one_sided else 1 - limits.bits)
        quantization["zero_point"] = limits.min if one_sided else (limits.min + limits.max + 1) // 2
    return case.apply([case.operand([600], case.pick(2, 16, 40))], case.tensor([600], case.dtype, **quantization))


@generates("QUANTIZE")
def quantize(case):
    dtype = case.pick(*QUANTIZED)
    return case.apply([case.operand([300])], case.tensor([300], dtype, **case.quantization(dtype=dtype)))


@generates("DEQUANTIZE", types=QUANTIZED)
def dequantize(case):
    if case.dtype == "uint8" and case.pick(True, False, False):
        x = case.constant(case.values([3, 50], high=15), "uint4", scale=0.25, zero_point=case.between(0, 15))
    else:
        x = case.operand([3, 50])
    if case.dtype == "int8" and case.flip():
        x.fields["quantization"] |= {"scale": [0.1, 0.02, 0.5], "zero_point": [3, 0, -7]}
    return case.apply([x], case.tensor(x.shape, "float32"))


@generates("NumericVerify", types=QUANTIZED)
def numeric_verify(case):
    x = case.operand(case.shape())
    options = flexbuffers.Dumps({"tolerance": case.pick(0.05, 1e6), "log_if_failed": case.flip()})
    return case.apply(
        [x, case.feed(case.values(x.shape, "float32"))], case.tensor(x.shape, "float32"), custom_options=options
    )


@generates("FAKE_QUANT", types=["float32"])
def fake_quant(case):
    limits = {"min": case.rng.uniform(-4, 0.5), "max": case.rng.uniform(1, 4), "num_bits": case.between(2, 16)}
    return case.apply([case.operand([50])], case.result([50]), **limits)


CASTABLE = ["bool", "int8", "uint8", "int16", "int32", "int64", "float32"]


@generates("CAST", types=CASTABLE)
def cast(case):
    values = case.values([40], low=0, high=100) if case.dtype == "float32" else case.values([40])
    x = case.feed(values)
    if case.dtype == "float32" and case.flip():
        x = case.apply([x], case.tensor([40], case.pick("float16", "bfloat16", "complex64")))
    return case.apply([x], case.tensor([40], case.pick(*CASTABLE)))


@generates("BITCAST", types=["int8", "uint8", "int16", "int32", "int64"])
def bitcast(case):
    dtype, shape = case.pick("int8", "uint16", "int16", "uint32", "int32", "int64"), case.shape(0, 2)
    ratio = np.dtype(case.dtype).itemsize / np.dtype(dtype).itemsize
    x = case.feed(case.values(shape + [round(1 / ratio)] * (ratio < 1)))
    return case.apply([x], case.tensor(shape + [round(ratio)] * (ratio > 1), dtype))


@generates("ATAN2", types=["float32"])
@generates("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM", types=["int32", "float32"])
@generates("STABLEHLO_AND", types=["bool", "int32"])
@generates("STABLEHLO_SHIFT_LEFT", types=["int32"])
def unbroadcast_binary(case):
    shape, limits = case.shape(), (0, 15) if case.operator == "STABLEHLO_SHIFT_LEFT" else ()
    return case.apply([case.operand(shape), case.feed(case.values(shape, None, *limits))], case.result(shape))


@generates("BUCKETIZE", types=["int32", "int64", "float32"])
def bucketize(case):
    x = case.feed(case.values(case.shape(), low=-9, high=9))
    boundaries = np.sort(case.values([case.between(1, 6)], "int32", -16, 16)) / 2
    return case.apply([x], case.tensor(x.shape, "int32"), boundaries=boundaries.tolist())
