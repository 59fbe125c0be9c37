import zlib

import numpy as np

from ..tosa_model import DTYPES, RELEASES, TosaModel, encode, random_values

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


def in_halves(case):
    """Turns every FP32 tensor of a case into FP16. Returns whether it had any."""
    halved = set()
    for block in case.blocks:
        for tensor in (tensor for tensor in block["tensors"] if tensor["type"] == "FP32"):
            halved.add(tensor["name"])
            tensor["type"] = "FP16"
            if "data" in tensor:
                tensor["data"] = encode("FP16", np.uint8(tensor["data"]).view(np.float32))
        for operator in (operator for operator in block["operators"] if halved.intersection(operator["inputs"])):
            attribute = operator.get("attribute", {})
            for key in {"min_val", "max_val"} & attribute.keys():
                attribute[key] = encode("FP16", np.uint8(attribute[key]).view(np.float32))
    with np.errstate(over="ignore"):
        case.arrays = [array.astype(np.float16) if array.dtype == np.float32 else array for array in case.arrays]
    return bool(halved)


def releases_with(name):
    first = {"ERF": "0.80", "unsigned RESCALE": "0.80", "SIN": "1.0", "COS": "1.0"}.get(
        name, "0.60" if "FFT" in name else "0.50"
    )
    return RELEASES[RELEASES.index(first) :]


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
