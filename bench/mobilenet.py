#!/usr/bin/env python3
"""Writes an int8 MobileNet v2 of any width and resolution, with random weights, for peers.py to time.

Run it with test/ on PYTHONPATH.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from support.tflite_model import Model, Tensor

# Each stage's expansion, channels, count of blocks, and first stride.
STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
SCALE = 6 / 255  # Of every activation.
WEIGHT_DEVIATION = 40


class Network:
    def __init__(self, side: int) -> None:
        self.model, self.random = Model(), np.random.default_rng(0)
        self.side, self.channels = side, 3
        self.last = self.model.input([1, side, side, 3], "int8", scale=SCALE)

    def next_tensor(self, zero_point: int = 0) -> Tensor:
        return self.model.tensor([1, self.side, self.side, self.channels], "int8", scale=SCALE, zero_point=zero_point)

    def convolve(self, channels: int | None, taps: int = 1, stride: int = 1, relu: bool = True) -> None:
        """Without `channels` it is depthwise. The weights' scales keep the activations' variance."""
        shape = (channels, taps, taps, self.channels) if channels else (1, taps, taps, self.channels)
        depth, self.channels = taps * taps * (self.channels if channels else 1), channels or self.channels
        self.side = -(-self.side // stride)
        scales = self.random.uniform(0.8, 1.2, self.channels) * np.sqrt((1 + relu) / depth) / WEIGHT_DEVIATION
        values = self.random.normal(0, WEIGHT_DEVIATION, shape).clip(-127, 127).astype(np.int8)
        weights = self.model.constant(values, scale=scales, axis=0 if channels else 3)
        bias = self.model.constant(np.zeros(self.channels, np.int32), scale=scales * SCALE)
        self.last = self.model.op(
            "CONV_2D" if channels else "DEPTHWISE_CONV_2D",
            [self.last, weights, bias],
            self.next_tensor(-128 if relu else 0),
            stride_w=stride,
            stride_h=stride,
            fused_activation_function="RELU6" if relu else "NONE",
            **({} if channels else {"depth_multiplier": 1}),
        )


def mobilenet(width: float, side: int) -> bytes:
    """Up to the last convolution."""

    def scaled(channels: int) -> int:
        return max(8, round(channels * width / 8) * 8)

    network = Network(side)
    network.convolve(scaled(32), taps=3, stride=2)
    for expansion, channels, blocks, stride in STAGES:
        for block in range(blocks):
            skip = network.last
            if expansion > 1:
                network.convolve(network.channels * expansion)
            network.convolve(None, taps=3, stride=1 if block else stride)
            network.convolve(scaled(channels), relu=False)
            if block:
                network.last = network.model.op("ADD", [skip, network.last], network.next_tensor())
    network.convolve(max(1280, scaled(1280)))
    return network.model.finish(network.last)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("width", type=float, help="the multiplier of its channels, such as 0.75")
    parser.add_argument("side", type=int, help="of the input image")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    args.output.write_bytes(mobilenet(args.width, args.side))


if __name__ == "__main__":
    main()
