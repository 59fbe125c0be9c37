#!/usr/bin/env python3
"""Fits the rates of kernels/highway/simd/cpu_profile.cc to this CPU, for one instruction set.

It times every algorithm for integer convolutions on many shapes, oneDNN's too where that can run, and the steps of any
models that it is given. It then finds the rates whose estimates are closest to those times in ratio. A task that
nothing does keeps its present rate, so give it float models too.
"""

from __future__ import annotations

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from estimates import CLOSE, long_steps
from numpy.typing import NDArray

Floats = NDArray[np.float64]

TURNS = 6  # Each layer keeps its best.
# How much it counts that a rate stays as it is, where one layer's time counts 1. It settles tasks that always come
# together, which the times cannot tell apart.
INERTIA = 0.15


def measure(bench: Path, isa: str) -> list[dict[str, Any]]:
    flags = [f"--benchmark_filter=^rates/{isa}/", "--benchmark_min_time=0.002s", "--benchmark_format=json"]
    turns = [json.loads(subprocess.check_output([bench, *flags]))["benchmarks"] for _ in range(TURNS)]
    taken = [same for same in zip(*turns, strict=True) if "rate call" in same[0]]  # oneDNN may decline.
    return [min(same, key=lambda run: run["cpu_time"]) for same in taken]


def fit(counts: Floats, times: Floats, present: Floats) -> Floats:
    """Gauss-Newton on the logarithms of times and rates, which keeps the rates positive."""
    change = np.zeros(len(present))
    for _ in range(100):
        parts = counts * present * np.exp(change)
        estimates = parts.sum(axis=1)
        slopes = np.vstack([parts / estimates[:, None], INERTIA * np.eye(len(present))])
        errors = np.concatenate([np.log(times / estimates), -INERTIA * change])
        change += np.linalg.lstsq(slopes, errors, rcond=None)[0] / 2
    return np.asarray(present * np.exp(change))


def share_close(estimates: Floats, times: Floats) -> str:
    close = np.abs(np.log(estimates / times)) <= np.log(CLOSE)
    return f"{close.mean():.0%} of {len(times)} estimates are within a factor of {CLOSE}"


def loss_of_choices(runs: list[dict[str, Any]], estimates: Floats, times: Floats) -> str:
    shapes = np.array([run["name"].split("/")[2] for run in runs])
    alike = [np.flatnonzero(shapes == shape) for shape in set(shapes)]
    losses = [times[own][estimates[own].argmin()] / times[own].min() for own in alike]
    return f"the chosen algorithm takes {np.mean(losses):.3f} times as long as the fastest, at most {max(losses):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", type=Path, help="the program bitlane_bench")
    parser.add_argument("isa", help="one of bitlane.isas()")
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--layers", action="store_true", help="also list each layer's time and fitted estimate")
    args = parser.parse_args()

    runs = measure(args.bench, args.isa)
    tasks = [key.removeprefix("rate ") for key in runs[0] if key.startswith("rate ")]
    steps = [step for _, step in long_steps(args.models, args.isa) if step.tasks]
    counts = np.array(
        [[run[f"count {task}"] for task in tasks] for run in runs]
        + [[step.tasks.get(task, 0) for task in tasks] for step in steps]
    )
    times = np.array([run["cpu_time"] for run in runs] + [step.nanoseconds for step in steps])
    present = np.array([runs[0][f"rate {task}"] for task in tasks])
    fitted = fit(counts, times, present)

    for run, time, estimate in zip(runs if args.layers else [], times, counts @ fitted, strict=False):
        print(f"{run['name']:80}{time / 1e3:10.2f} us{estimate / time:6.2f}")
    print(f"{'task':16}{'present':>9}{'fitted':>9}")
    for task, old, new in zip(tasks, present, fitted, strict=True):
        print(f"{task:16}{old:9.3g}{new:9.3g}")
    for name, rates in ("present", present), ("fitted", fitted):
        print(f"{name}: {share_close(counts @ rates, times)}; {loss_of_choices(runs, counts @ rates, times)}")


if __name__ == "__main__":
    main()
