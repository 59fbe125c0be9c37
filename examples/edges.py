"""Finds the outline of a disc with the INT4 depthwise convolution in edges.json, and draws it."""

from pathlib import Path

import numpy as np

import bitlane

session = bitlane.Session(Path(__file__).with_name("edges.json"))

y, x = np.mgrid[:14, :30]
disc = np.hypot(y - 6.5, (x - 14.5) / 2) < 5
picture = np.where(disc, 127, -128).astype(np.int8).reshape(session.inputs[0].shape)

(edges,) = session.run([picture])

across, down = edges[0, ..., 0].astype(int), edges[0, ..., 1].astype(int)
strokes = np.select(
    [np.hypot(across, down) < 64, abs(across) > 2 * abs(down), abs(down) > 2 * abs(across), across * down > 0],
    [" ", "|", "-", "/"],
    default="\\",
)
for inside, outline in zip(np.where(disc, "#", ".")[1:-1, 1:-1], strokes, strict=True):
    print("".join(inside), "".join(outline))
for step in session.plan():
    print(f"{'+'.join(step.ops)} ran on {step.backend} ({step.kernel})")
