import numpy as np
from flatbuffers import flexbuffers

from .case import ACTIVATIONS, generates

INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE = GATES = range(4)


class Weights:
    """Makes the constants of one operator, which are all floats or all quantized."""

    def __init__(self, case):
        self.case = case
        self.quantized = case.quantized or case.flip()

    def __call__(self, shape, reach, dtype="int8"):
        """Real values lie within about `reach`."""
        case = self.case
        if not self.quantized:
            return case.constant(case.values(shape, low=-reach, high=reach))
        top = np.iinfo(dtype).max
        return case.constant(case.values(shape, dtype, -top, top), scale=case.scale(reach / top))

    def matrix(self, rows, depth, gain=1):
        return self([rows, depth], gain / np.sqrt(depth))

    def bias(self, size, scale):
        """`scale` is a function, called only for integers."""
        case = self.case
        if not case.quantized:
            return case.constant(case.values([size], low=-1, high=1))
        values = (case.values([size], "float32", -1, 1) / scale()).clip(-(2**29), 2**29)
        return case.constant(values.astype("int32" if case.dtype == "int8" else "int64"), scale=scale())


def scale_of(*tensors):
    return lambda: np.prod([np.float32(tensor.quantization["scale"][0]) for tensor in tensors])


def steps_of(case):
    """Returns the batch, the input's sizes before its depth, and the options that say which is which."""
    batch, time = case.between(1, 3), case.between(1, 5)
    if "SEQUENCE" not in case.operator:
        return batch, [batch], {}
    time_major = case.flip()
    return batch, [time, batch] if time_major else [batch, time], {"time_major": time_major}


def basic_lstm(case):
    batch, depth, units = case.between(1, 3), case.between(1, 20), case.between(1, 20)
    shapes = [batch, units], [batch, depth + units], [batch, 4 * units]
    word, narrow, cell, sums = "float32", {}, {}, {}
    if case.quantized:
        word, narrow, cell, sums = "int16", {"scale": 2**-7, "zero_point": 128}, {"scale": 2**-11}, {"scale": 2**-12}
        weights = case.constant(case.values([4 * units, depth + units]), **case.quantization(case.pick(1, 8)))
        bias = case.constant(case.values([4 * units], "int32"), scale=scale_of(weights)() / 128)
    else:
        weights, bias = (case.constant(case.values(shape) / 8) for shape in ([4 * units, depth + units], [4 * units]))
    inputs = [case.feed(case.values([batch, depth]), **narrow), case.variable(shapes[0], case.dtype, **narrow)]
    inputs += [weights, bias, case.variable(shapes[0], word, **cell)]
    outputs = [case.tensor(shapes[0], case.dtype, **narrow), case.tensor(shapes[0], word, **cell)]
    outputs += [case.tensor(shapes[1], case.dtype, **narrow), case.tensor(shapes[2], word, **sums)]
    case.call_count = 5
    return case.apply(inputs, outputs, kernel_type="BASIC", fused_activation_function="TANH")


@generates("UNIDIRECTIONAL_SEQUENCE_LSTM", types=["int8", "int8", "int8", "int16", "float32"])
@generates("LSTM", types=["int8", "int8", "uint8", "float32", "float32"])
def lstm(case):
    if case.dtype == "uint8" or (case.operator == "LSTM" and not case.quantized and case.pick(True, False, False)):
        return basic_lstm(case)
    batch, steps, options = steps_of(case)
    extended = case.dtype != "int16" and case.flip()
    coupled, peepholes, projects, normalizes = (extended and case.flip() for _ in range(4))
    depth, units = case.between(1, 40), case.between(2, 40)
    size = case.between(1, units) if projects else units
    gates = GATES[coupled:]
    weights, gain = Weights(case), case.pick(1, 1, 8) if case.quantized else 1  # The larger gain saturates gates.

    x = case.operand([*steps, depth], 4)
    hidden = case.variable([batch, size], case.dtype, **case.quantization(3))
    # TFLite Micro takes any scale for the cell. LiteRT computes nonsense, unless a lack of intermediates stops it.
    for_micro = not extended and "SEQUENCE" in case.operator and case.pick(True, False, False)
    cell_scale = 2.0 ** (case.between(-15, -9) + for_micro * case.rng.uniform(-2, 2))
    cell = (
        case.variable([batch, units], "int16", scale=cell_scale)
        if case.quantized
        else case.variable([batch, units], "float32")
    )
    operands = {0: x, 18: hidden, 19: cell}
    for gate in gates:
        operands[1 + gate] = weights.matrix(units, depth, gain)
        operands[5 + gate] = weights.matrix(units, size, gain)
        if peepholes and gate != CELL_GATE:
            operands[9 + min(gate, 2)] = weights([units], 0.5, "int16" if case.quantized else "int8")
        if normalizes:
            norm = (
                weights([units], 1, "int16") if case.quantized else case.constant(case.values([units], low=-1, high=1))
            )
            operands[20 + gate] = norm
            operands[12 + gate] = weights.bias(units, lambda norm=norm: scale_of(norm)() / 64)
        else:
            operands[12 + gate] = weights.bias(units, scale_of(x, operands[1 + gate]))

    intermediates = []
    if case.quantized and not for_micro:
        intermediates = [case.tensor([0], "int16", scale=case.scale(2**-12)) for _ in GATES]
        unprojected = {"scale": case.scale(2**-7), "zero_point": case.pick(-128, *[case.between(-20, 20)] * 2)}
        intermediates.append(case.tensor([0], case.dtype, **unprojected if projects else hidden.quantization))
    if projects:
        operands[16] = weights.matrix(size, units, 2)
        if case.flip():
            operands[17] = weights.bias(size, scale_of(operands[16], *intermediates[-1:]))
    options |= {
        "fused_activation_function": case.pick("TANH", "RELU6") if peepholes and not case.quantized else "TANH",
        "cell_clip": case.pick(0, 0.7, 10, 1e-5),
        "proj_clip": case.pick(0, 0.4),
        "asymmetric_quantize_inputs": case.flip(),
    }
    inputs = [operands.get(index) for index in range(24)]
    return case.apply(inputs, case.like(hidden, [*steps, size]), intermediates=intermediates, **options)


@generates("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", types=["float32"])
def rnn(case):
    batch, steps, options = steps_of(case)
    depth, units, weights = case.between(1, 20), case.between(1, 20), Weights(case)
    inputs = [case.operand([*steps, depth]), weights.matrix(units, depth), weights.matrix(units, units, 0.5)]
    inputs += [weights.bias(units, None), case.variable([batch, units], "float32")]
    options |= {"fused_activation_function": case.pick(*ACTIVATIONS), "asymmetric_quantize_inputs": case.flip()}
    return case.apply(inputs, case.result([*steps, units]), **options)


def both_directions(case, direction):
    """`direction` gives one direction's operands, states, weights for a second input, and width."""
    batch, steps, options = steps_of(case)
    weights, depth, mode = Weights(case), case.between(1, 12), case.pick("alone", "linked", "beside")
    inputs = [case.operand([*steps, depth], 4)]
    auxiliary = None if mode == "alone" else case.operand([*steps, depth], 4)
    operands, states, linked, widths = zip(*(direction(weights, batch, depth) for _ in range(2)), strict=True)
    inputs += [*operands[0], *operands[1], *states[0], *states[1], auxiliary]
    inputs += [matrix if mode == "linked" else None for matrix in linked[0] + linked[1]]
    options |= {"merge_outputs": case.flip(), "asymmetric_quantize_inputs": case.flip()}
    outputs = [case.result([*steps, width]) for width in ([sum(widths)] if options["merge_outputs"] else widths)]
    return inputs, outputs, options


@generates("BIDIRECTIONAL_SEQUENCE_LSTM", types=["float32"])
def bidirectional_lstm(case):
    coupled, peepholes, projects, units = case.flip(), case.flip(), case.flip(), case.between(2, 12)
    size = case.between(1, units) if projects else units

    def by_gate(make):
        return [None if coupled and gate == INPUT_GATE else make() for gate in GATES]

    def direction(weights, batch, depth):
        operands = by_gate(lambda: weights.matrix(units, depth)) + by_gate(lambda: weights.matrix(units, size))
        operands += by_gate(lambda: weights([units], 0.5) if peepholes else None)[:3]
        operands += by_gate(lambda: weights.bias(units, None))
        operands += [weights.matrix(size, units), weights.bias(size, None)] if projects else [None, None]
        states = [case.variable([batch, size], "float32"), case.variable([batch, units], "float32")]
        return operands, states, by_gate(lambda: weights.matrix(units, depth)), size

    inputs, outputs, options = both_directions(case, direction)
    return case.apply(inputs, outputs, fused_activation_function="TANH", cell_clip=case.pick(0, 0.7), **options)


@generates("BIDIRECTIONAL_SEQUENCE_RNN", types=["float32"])
def bidirectional_rnn(case):
    units = case.between(1, 12)

    def direction(weights, batch, depth):
        operands = [weights.matrix(units, depth), weights.matrix(units, units, 0.5), weights.bias(units, None)]
        return [*operands, case.variable([batch, units], "float32")], [], [weights.matrix(units, depth)], units

    inputs, outputs, options = both_directions(case, direction)
    return case.apply(inputs, outputs, fused_activation_function=case.pick(*ACTIVATIONS), **options)


@generates("SVDF", types=["int8", "int8", "float32"])
def svdf(case):
    batch, depth, units = case.between(1, 3), case.between(1, 40), case.between(1, 20)
    rank, length, weights = case.between(1, 3), case.between(1, 6), Weights(case)
    memory_type = case.pick("int16", "int16", "int8") if case.quantized else "float32"
    memory = case.variable([batch, units * rank * length], memory_type, **case.quantization(12, memory_type))
    time_weights = weights([units * rank, length], 0.2, memory_type if case.quantized else "int8")
    inputs = [case.operand([batch, depth]), weights.matrix(units * rank, depth), time_weights]
    inputs += [weights.bias(units, scale_of(memory, time_weights)), memory]
    activation = "RELU" if case.quantized else case.pick(*ACTIVATIONS)
    options = {"rank": rank, "fused_activation_function": activation, "asymmetric_quantize_inputs": case.flip()}
    return case.apply(inputs, case.result([batch, units], 4), **options)


@generates("CIRCULAR_BUFFER", types=["int8"])
def circular_buffer(case):
    x = case.operand([1, 1, *case.shape(2, 2)])
    window = case.variable([1, case.between(1, 4), *x.shape[2:]], x.dtype, **x.quantization)
    return case.apply([x], window, custom_options=flexbuffers.Dumps({"cycles_max": 1}))
