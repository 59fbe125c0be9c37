#!/usr/bin/env python3
"""Reports a model's heavy layers as shares of one core's peak rate for exact multiply-adds.

The peak and the layers are measured in turns, and each keeps its best turn.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import bitlane

LEAST_SHARE_OF_TIME = 0.02


def report(*command: object) -> Any:
    return json.loads(subprocess.run([str(word) for word in command], check=True, capture_output=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", type=Path, help="the program bitlane_bench")
    parser.add_argument("model", type=Path)
    parser.add_argument("--turns", type=int, default=8)
    args, profile_flags = parser.parse_known_args()

    peak_flags = [f"--benchmark_filter=peak/int8/{bitlane.isas()[0]}$", "--benchmark_min_time=0.02s"]
    profile = [sys.executable, "-m", "bitlane", "profile", args.model, "--threads=1", "--seconds=0.2", *profile_flags]
    peak, turns = 0.0, []
    for _ in range(args.turns):
        peaks = report(args.bench, *peak_flags, "--benchmark_repetitions=5", "--benchmark_format=json")["benchmarks"]
        peak = max(peak, *(run["GMAC"] for run in peaks))
        turns.append(report(*profile, "--json")["nodes"])

    layers = [min(same, key=lambda layer: layer["microseconds"]) for same in zip(*turns, strict=True)]
    total = sum(layer["microseconds"] for layer in layers)
    print(f"peak {peak:.0f} GMAC/s; the whole model {sum(layer['macs'] for layer in layers) / total / 1e3 / peak:.0%}")
    print(f"{'node':>5}  {'kernel':40}{'of time':>8}{'GMAC/s':>8}{'of peak':>8}")
    for layer in layers:
        if (share := layer["microseconds"] / total) >= LEAST_SHARE_OF_TIME and layer["macs"]:
            rate = layer["gmacs_per_second"]
            print(f"{layer['nodes'][0]:5}  {layer['kernel']:40}{share:8.1%}{rate:8.1f}{rate / peak:8.0%}")


if __name__ == "__main__":
    main()
