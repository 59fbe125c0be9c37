"""Times `run_batch` beside other ways to run many requests, taking turns, and prints medians in requests per second.

python bench/serving/batches.py MODEL --requests 10000 --against litert
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import bitlane

Runner = Callable[[np.ndarray], object]


def batch(model: str) -> Runner:
    return bitlane.Session(model).run_batch


def submit(model: str) -> Runner:
    session = bitlane.Session(model, max_queue=1 << 20)
    return lambda stack: [future.result() for future in [session.submit([x]) for x in stack]]


def independent(model: str) -> Runner:
    """A one-thread session for each CPU."""
    sessions = [bitlane.Session(model, threads=1) for _ in range(bitlane.Runtime().threads)]
    pool = ThreadPoolExecutor(len(sessions))

    def run(stack: np.ndarray) -> object:
        left = iter(stack)
        return list(pool.map(lambda session: [session.run([x]) for x in left], sessions))

    return run


def litert(model: str) -> Runner:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model)
    interpreter.allocate_tensors()
    source, result = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def run_one(x: np.ndarray) -> np.ndarray:
        interpreter.reset_all_variables()
        interpreter.set_tensor(source, x)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return lambda stack: [run_one(x) for x in stack]


def openvino(model: str) -> Runner:
    sys.modules["openvino_telemetry"] = None  # Importing OpenVINO would otherwise report that it was used.
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape(list(bitlane.Session(model).inputs[0].shape))  # The file may leave the batch size open.
    queue = openvino.AsyncInferQueue(core.compile_model(graph, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"}))

    def run(stack: np.ndarray) -> None:
        for x in stack:
            queue.start_async([x])
        queue.wait_all()

    return run


def main() -> None:
    others = {make.__name__: make for make in (submit, independent, litert, openvino)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a TFLite model with one integer input")
    parser.add_argument("--against", nargs="+", choices=others, default=[])
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()

    (info,) = bitlane.Session(args.model).inputs
    limits = np.iinfo(info.dtype)
    stack = np.random.default_rng(0).integers(limits.min, limits.max, (args.requests, *info.shape), info.dtype)
    runners = {"run_batch": batch(args.model)} | {name: others[name](args.model) for name in args.against}
    rates: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(1 + args.rounds):
        for name, run in runners.items():
            start = time.perf_counter()
            run(stack)
            rates[name].append(args.requests / (time.perf_counter() - start))
    for name, (_, *warm) in rates.items():
        ratio = statistics.median(ours / theirs for ours, theirs in zip(rates["run_batch"][1:], warm, strict=True))
        print(f"{name:12} {statistics.median(warm):10.0f}/s   run_batch is {ratio:.2f} times as fast")


if __name__ == "__main__":
    main()
