"""How the time and memory of loading grow with the number of nodes, and the time of a run with the input's size.

PYTHONPATH=test python bench/scaling.py [--nodes 1000 10000] [--grow MODEL 1,708,708,3]
"""

import argparse
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import bitlane
from support import shaped_models as shaped

GRAPHS = {
    "TFLite layers": lambda nodes: shaped.tflite_layers(nodes).finish(),
    "TFLite layers, JSON": lambda nodes: shaped.tflite_layers(nodes).json().encode(),
    "TFLite float layers": lambda nodes: shaped.tflite_float_layers(nodes).finish(),
    "TFLite fan": lambda nodes: shaped.tflite_fan(nodes).finish(),
    "TFLite variables": lambda nodes: shaped.tflite_variables(nodes).finish(),
    "TOSA layers": lambda nodes: shaped.TosaModel.binary(*shaped.tosa_layers(nodes)),
    "TOSA layers, JSON": lambda nodes: shaped.TosaModel.json(*shaped.tosa_layers(nodes)),
    "TOSA branches": lambda nodes: shaped.TosaModel.binary(*shaped.tosa_branches(nodes)),
}


def memory_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def run_seconds(session: bitlane.Session, repeats: int) -> float:
    rng = np.random.default_rng(0)
    inputs = [rng.integers(0, 100, info.shape).astype(info.dtype) for info in session.inputs]
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        session.run(inputs)
        times.append(time.perf_counter() - start)
    return min(times)


def measure(file: bytes) -> tuple[float, float, float]:
    """In a new process: the seconds to load, the MiB that it adds at its peak, and the seconds to run."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = memory_mib("VmRSS"), time.perf_counter()
    session = bitlane.Session(file, threads=1)
    return time.perf_counter() - start, memory_mib("VmHWM") - before, run_seconds(session, 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="*", default=[1000, 10_000, 100_000])
    parser.add_argument(
        "--grow", nargs=2, action="append", default=[], metavar=("MODEL", "SIZES"), help="its first input"
    )
    arguments = parser.parse_args()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, build in GRAPHS.items():
            for nodes in arguments.nodes:
                load, mib, run = pool.submit(measure, build(nodes)).result()
                print(
                    f"{name:20} {nodes:7} nodes: load {load:7.3f} s, {mib:6.1f} MiB; run {run * 1e3:8.3f} ms",
                    flush=True,
                )
    for path, sizes in arguments.grow:
        usual = bitlane.Session(path, threads=1)
        first, shape = usual.inputs[0], [int(size) for size in sizes.split(",")]
        grown = bitlane.Session(path, threads=1, shapes={first.name: shape})
        ratio = np.median([run_seconds(grown, 2) / run_seconds(usual, 10) for _ in range(7)])
        print(f"{path}: {np.prod(shape) / np.prod(first.shape):.1f} times the input takes {ratio:.1f} times as long")


if __name__ == "__main__":
    main()
