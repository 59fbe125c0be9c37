"""Damages models' bytes at random. Each must then run or raise a bitlane.Error, under the default limits.

PYTHONPATH=test python -m fuzz.damage --count 100000 MODEL...
"""

import argparse
import collections
import faulthandler
import time
import warnings
from pathlib import Path

import numpy as np

import bitlane

WORDS = [0, 1, 2, 3, 8, 127, 128, 255, 65536, 2**24, 2**31 - 1, 2**31, 2**32 - 1]
TOKENS = [b"0", b"1", b"-1", b"9", b"2147483647", b"1e39", b"[", b"]", b"{", b"}", b",", b'"', b"\\", b"\0", b"null"]


def outcome(file):
    """The name of the error, or "result"."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            session = bitlane.Session(file, threads=1)
        session.run([np.zeros(info.shape, info.dtype) for info in session.inputs])
    except bitlane.Error as error:
        return type(error).__name__
    return "result"


def damaged(file, rng):
    result = bytearray(file)
    for _ in range(rng.choice([1, 1, 2, 4])):
        # A large model has its tables at one end, and weights elsewhere.
        near = int(rng.integers(min(len(result), 20_000)))
        at = int(rng.choice([near, len(result) - 1 - near, rng.integers(len(result))]))
        if file.lstrip().startswith(b"{"):
            result[at : at + int(rng.integers(2))] = TOKENS[rng.integers(len(TOKENS))]
        elif rng.integers(2):
            result[at] ^= int(rng.choice([1 << rng.integers(8), rng.integers(1, 256)]))
        else:
            result[at // 4 * 4 : at // 4 * 4 + 4] = int(rng.choice(WORDS)).to_bytes(4, "little")
    return bytes(result)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first mutation, which is its seed")
    arguments = parser.parse_args()
    files = [path.read_bytes() for path in arguments.models]
    outcomes, slowest = collections.Counter(), (0, 0)
    faulthandler.enable()
    for seed in range(arguments.first, arguments.first + arguments.count):
        print(f"mutation {seed}", end="\r", flush=True)
        file = damaged(files[seed % len(files)], np.random.default_rng(seed))
        start = time.process_time()
        outcomes[outcome(file)] += 1
        slowest = max(slowest, (time.process_time() - start, seed))
    print(f"\n{dict(outcomes)}; the slowest took {slowest[0]:.2f} s (mutation {slowest[1]})")


if __name__ == "__main__":
    main()
