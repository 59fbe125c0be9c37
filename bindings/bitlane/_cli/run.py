"""Run a model on files or random values, and save its outputs or every tensor."""

import argparse
import csv
import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bitlane._cli import options, samples
from bitlane._cli.dump_writing import WRITERS
from bitlane._cli.printing import Report, complain, show
from bitlane._debug import traced_tensors
from bitlane._errors import InputError, Unpredictable
from bitlane._session import Session
from bitlane._tensors import Array, TensorInfo, is_quantized


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_arguments(parser)
    samples.add_input_arguments(parser)
    add = parser.add_argument
    add("--random", type=options.count, nargs="?", const=1, metavar="N", help="run N random samples instead of --input")
    add("--seed", type=options.seed, default=0, help="for --random (default: 0)")
    add("--stream", action="store_true", help="carry the model's state from each sample to the next")
    add("--output-dir", type=Path, metavar="DIR", help="where out0.npy, out1.npy and so on go")
    add("--dequantize", action="store_true", help="give quantized outputs as real values")
    add("--trace", nargs="?", const="npz", choices=WRITERS, help="save every tensor too (default form: npz)")


class Stack:
    """A .npy file that is filled one sample at a time. Samples that are never stored are zeros."""

    def __init__(self, path: Path, dtype: np.dtype[np.generic], shape: Sequence[int]) -> None:
        self.path = path
        self._start = np.lib.format.open_memmap(path, "w+", dtype, tuple(shape)).offset

    def store(self, row: int, array: Array) -> None:
        with self.path.open("r+b") as file:
            file.seek(self._start + row * array.nbytes)
            file.write(array.tobytes())


def main(args: argparse.Namespace) -> int:
    if args.random and args.input:
        raise InputError("expected one of --input and --random")
    session = options.load(args)
    given = (
        samples.random(session.inputs, args.random, args.seed)
        if args.random
        else samples.from_files(args, session.inputs)
    )
    if args.output_dir is None and (args.trace or given.count > 1):
        raise InputError("a trace or several samples need --output-dir")
    failures: dict[int, str]
    if args.output_dir is None:
        outputs, failures = Runner(args, session).run(given.read(0))[: len(session.outputs)], {}
    else:
        outputs, failures = run_to_folder(args, session, given)
    report: Report = {
        "samples": given.count,
        "failed": [{"row": row, "sample": given.name(row), "error": error} for row, error in failures.items()],
        "outputs": [summarize(*pair) for pair in zip(session.outputs, outputs, strict=True)]
        if given.count == 1
        else [],
    }
    show(report, describe(report, args.output_dir), args.json)
    return 1 if failures else 0


class Runner:
    """Gives a sample's outputs, followed by its traced tensors if those are asked for."""

    def __init__(self, args: argparse.Namespace, session: Session) -> None:
        self._model = session.stream() if args.stream else session
        self._outputs = [(info, args.dequantize and is_quantized(info)) for info in session.outputs]
        self.traced = traced_tensors(session) if args.trace else []
        self.types = [(np.dtype(np.float32) if real else info.dtype, info.shape) for info, real in self._outputs]
        self.types += [(info.dtype, info.shape) for info in self.traced]

    def run(self, inputs: list[Array]) -> list[Array]:
        trace = self._model.trace(inputs) if self.traced else {}
        arrays = [trace[info.name] for info, _ in self._outputs] if trace else self._model.run(inputs)
        outputs = [info.dequantize(x) if real else x for (info, real), x in zip(self._outputs, arrays, strict=True)]
        return outputs + [trace[info.name] for info in self.traced]


def run_to_folder(
    args: argparse.Namespace, session: Session, given: samples.Samples
) -> tuple[list[Array], dict[int, str]]:
    """Returns the last good sample's outputs, and the errors by row. Earlier files stay until all samples have run."""
    folder: Path = args.output_dir
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(dir=folder, prefix=".partial-")
    except OSError as error:
        raise InputError(f"--output-dir {folder}: {error.strerror}; expected a folder that can be written") from error
    runner, output_count = Runner(args, session), len(session.outputs)
    leading = [given.count] if given.stacked else []
    arrays: list[Array] = []
    failures: dict[int, str] = {}
    with staging as partial:
        stacks = [
            Stack(Path(partial, f"out{i}.npy"), dtype, [*leading, *shape])
            for i, (dtype, shape) in enumerate(runner.types)
        ]
        for row in tqdm(range(given.count), unit=" samples", delay=0.5, disable=None):
            try:
                arrays = runner.run(given.read(row))
            except (InputError, Unpredictable) as error:
                if given.count == 1:
                    raise
                failures[row] = str(error)
                complain(f"sample {row} failed: {error}")
                continue
            for stack, array in zip(stacks, arrays, strict=True):
                stack.store(row, array)
        if len(failures) == given.count:
            raise InputError(f"all {given.count} samples failed")
        if args.trace:
            values = [np.load(stack.path, mmap_mode="r") for stack in stacks[output_count:]]
            WRITERS[args.trace](folder, list(zip(runner.traced, values, strict=True)))
        for stack in stacks[:output_count]:
            stack.path.replace(folder / stack.path.name)
    if given.count > 1:
        with (folder / "samples.csv").open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
            writer = csv.writer(file)
            writer.writerow(["row", "sample", "error"])
            writer.writerows([row, given.name(row), failures.get(row, "")] for row in range(given.count))
    return arrays[:output_count], failures


def summarize(info: TensorInfo, array: Array) -> Report:
    """An output and its five largest values, which for a classifier are its best classes."""
    flat = array.reshape(-1)
    best = [(int(i), flat[i].item()) for i in np.argsort(-flat.astype(np.float64), kind="stable")[:5]]
    largest = [{"index": index, "value": value} for index, value in best if math.isfinite(value)]
    return {"name": info.name, "dtype": array.dtype.name, "shape": array.shape, "largest": largest}


def describe(report: Report, folder: Path | None) -> Iterator[str]:
    for position, output in enumerate(report["outputs"]):
        largest = ", ".join(f"[{item['index']}] {round(item['value'], 6)}" for item in output["largest"])
        yield f'out{position} "{output["name"]}" {output["dtype"]}{list(output["shape"])}, largest: {largest}'
    if report["failed"]:
        yield f"{len(report['failed'])} of {report['samples']} samples failed; their rows are zeros (see samples.csv)."
    if folder is not None:
        yield f"Saved in {folder}"
