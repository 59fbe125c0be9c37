#!/usr/bin/env python3
"""Times bitlane beside LiteRT, OpenVINO and TFLite Micro, taking turns within one run.

The input is the first sample of a data.npz beside the model (in0, in1, ...) if there is one, else seeded noise.
TFLite Micro takes part only where no other peer can run the model.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from runtimes import RUNTIMES, Arrays, Loaded

import bitlane

TURN_SECONDS = 0.04
PAUSE_SECONDS = 0.02  # Lets one runtime's threads stop spinning before the next one's turn.


@dataclass
class Result:
    """One runtime on one model."""

    differing: float  # The share of output values that differ from the reference kernels'.
    turns: list[float] = field(default_factory=list)  # Each turn's median seconds for a call.
    load_seconds: float | None = None
    resident_bytes: int | None = None

    @property
    def seconds(self) -> float:
        return statistics.median(self.turns)

    def ratio_to(self, other: Result) -> float:
        """Turn by turn, since a shared machine's speed drifts."""
        return statistics.median(own / theirs for own, theirs in zip(self.turns, other.turns, strict=True))


def sample_inputs(model: Path) -> Arrays:
    inputs = bitlane.Session(model, backends=[]).inputs
    if (data := model.with_name("data.npz")).exists():
        return [np.load(data)[f"in{i}"][0] for i in range(len(inputs))]
    random = np.random.default_rng(0)

    def noise(x: bitlane.TensorInfo) -> np.ndarray:
        if not np.issubdtype(x.dtype, np.integer):
            return random.standard_normal(x.shape).astype(x.dtype)
        if np.dtype(x.dtype).itemsize >= 4:  # Wide integers are indices.
            return random.integers(0, 2, x.shape, x.dtype)
        return random.integers(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max, x.shape, x.dtype, endpoint=True)

    return [noise(x) for x in inputs]


def label_of(model: Path) -> str:
    return model.parent.name if model.stem == "model" else model.stem


def reference(model: Path, inputs: Arrays) -> Arrays:
    return bitlane.Session(model, backends=[]).run(inputs)


def share_differing(got: Arrays, want: Arrays) -> float:
    differing = sum(np.count_nonzero(a.reshape(b.shape) != b) for a, b in zip(got, want, strict=True))
    return float(differing / sum(b.size for b in want))


def take_turn(loaded: Loaded, inputs: Arrays) -> float:
    loaded.run(inputs)  # The other runtimes have had the caches.
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end or len(times) < 2:
        loaded.run(inputs)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def resident_bytes() -> int:
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmRSS"].split()[0]) * 1024


def measure_load(name: str, model: Path, threads: int, inputs: Arrays) -> tuple[float, int]:
    """In a new process: the seconds to load, and the growth of resident memory after one call."""
    RUNTIMES[name].prepare()
    before, start = resident_bytes(), time.perf_counter()
    loaded = RUNTIMES[name].load(model, threads)
    seconds = time.perf_counter() - start
    loaded.run(inputs)
    return seconds, resident_bytes() - before


def compare(model: Path, args: argparse.Namespace) -> dict[str, Result]:
    inputs = sample_inputs(model)
    want = reference(model, inputs)
    runners: dict[str, tuple[Loaded, Arrays]] = {}
    results: dict[str, Result] = {}
    for name in ["bitlane", *args.peers] if model.suffix == ".tflite" else ["bitlane"]:
        if name == "micro" and len(runners) > 1:
            continue
        try:
            loaded = RUNTIMES[name].load(model, args.threads)
            loaded.reset()
            results[name] = Result(share_differing(loaded.run(inputs), want))
            runners[name] = loaded, inputs
        except (RuntimeError, ValueError) as error:
            print(f"  {name} cannot run it: {str(error).strip().splitlines()[-1][:100]}")

    for twin in args.twins:
        loaded, own_inputs = RUNTIMES["bitlane"].load(twin, args.threads), sample_inputs(twin)
        runners[label_of(twin)] = loaded, own_inputs
        results[label_of(twin)] = Result(share_differing(loaded.run(own_inputs), reference(twin, own_inputs)))

    for _ in range(args.turns):
        for name, runner in runners.items():
            time.sleep(PAUSE_SECONDS if args.threads > 1 else 0)
            results[name].turns.append(take_turn(*runner))

    for name in results.keys() & RUNTIMES.keys() if args.load else ():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            loads = [pool.submit(measure_load, name, model, args.threads, inputs) for _ in range(3)]
            results[name].load_seconds, results[name].resident_bytes = sorted(load.result() for load in loads)[1]
    return results


def describe(name: str, result: Result, own: Result) -> str:
    line = f"  {name:24}{result.seconds * 1e3:10.4f} ms{result.ratio_to(own):8.2f}x{result.differing:8.1%} differ"
    if result.load_seconds is not None and result.resident_bytes is not None:
        line += f"   load {result.load_seconds * 1e3:.0f} ms, {result.resident_bytes / 2**20:.0f} MiB"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--turns", type=int, default=21)
    parser.add_argument("--peers", nargs="*", choices=list(RUNTIMES)[1:], default=list(RUNTIMES)[1:])
    parser.add_argument("--twins", nargs="+", type=Path, default=[], help="other models that bitlane runs in turn")
    parser.add_argument("--load", action="store_true", help="also measure load time and resident memory")
    parser.add_argument("--json", type=Path, help="write the results here too")
    args = parser.parse_args()

    report, ratios = {}, []
    for model in args.models:
        label = label_of(model)
        print(label, flush=True)
        results = compare(model, args)
        for name, result in results.items():
            print(describe(name, result, results["bitlane"]), flush=True)
        own = results["bitlane"]
        report[label] = {
            name: {**asdict(result), "seconds": result.seconds, "ratio": result.ratio_to(own)}
            for name, result in results.items()
        }
        if peers := [result.ratio_to(own) for name, result in results.items() if name in args.peers]:
            ratios.append(min(peers))
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"Against the fastest peer: geometric mean {mean:.2f}x, least {min(ratios):.2f}x")
    if args.json:
        args.json.write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
