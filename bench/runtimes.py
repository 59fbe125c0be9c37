"""bitlane and its peers behind one interface, each driven the fastest way that its Python API allows."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

Arrays = list[np.ndarray]

# Importing OpenVINO would otherwise send a usage report.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


@dataclass
class Loaded:
    run: Callable[[Arrays], Arrays]
    reset: Callable[[], object] = lambda: None  # Back to fresh state.


def load_bitlane(model: Path, threads: int) -> Loaded:
    import bitlane

    return Loaded(bitlane.Session(model, threads=threads).run)


def load_litert(model: Path, threads: int) -> Loaded:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(model), num_threads=threads)  # XNNPACK is its default.
    interpreter.allocate_tensors()
    inputs = [detail["index"] for detail in interpreter.get_input_details()]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def run(arrays: Arrays) -> Arrays:
        for index, array in zip(inputs, arrays, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return Loaded(run, interpreter.reset_all_variables)


def load_openvino(model: Path, threads: int) -> Loaded:
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    core = openvino.Core()
    graph = core.read_model(str(model))
    if graph.is_dynamic():  # The file's open batch size is 1, as for the others.
        graph.reshape({x: [max(size, 1) for size in x.partial_shape.get_min_shape()] for x in graph.inputs})
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    inputs = [tensor.data for tensor in request.input_tensors]

    def run(arrays: Arrays) -> Arrays:
        for destination, array in zip(inputs, arrays, strict=True):
            np.copyto(destination, array)
        return list(request.infer(share_outputs=True).values())

    return Loaded(run, request.reset_state)


def load_micro(model: Path, _threads: int) -> Loaded:
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    import bitlane

    interpreter = Interpreter.from_file(str(model), arena_size=64 << 20)
    outputs = range(len(bitlane.Session(model, backends=[]).outputs))

    def run(arrays: Arrays) -> Arrays:
        for index, array in enumerate(arrays):
            interpreter.set_input(array, index)
        interpreter.invoke()
        return [interpreter.get_output(index) for index in outputs]

    return Loaded(run, interpreter.reset)


@dataclass(frozen=True)
class Runtime:
    module: str
    load: Callable[[Path, int], Loaded]

    def prepare(self) -> None:
        """Imports the runtime, so that a load can be measured without that."""
        importlib.import_module(self.module)


RUNTIMES = {
    "bitlane": Runtime("bitlane", load_bitlane),
    "litert": Runtime("ai_edge_litert.interpreter", load_litert),
    "openvino": Runtime("openvino", load_openvino),
    "micro": Runtime("tflite_micro.python.tflite_micro.runtime", load_micro),
}
