"""Run a model on files or random values, and save its outputs or every tensor."""

import argparse
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bitlane._cli import options, results, samples, saving, signals
from bitlane._cli.dump_writing import WRITERS
from bitlane._cli.printing import Report, complain, show
from bitlane._data.classes import Classes, find_classes
from bitlane._data.errors import counted, warn
from bitlane._data.metadata import read_metadata
from bitlane._data.samples import Samples
from bitlane._debug import traced_tensors
from bitlane._errors import InputError, ModelError, Unpredictable
from bitlane._session import Session
from bitlane._tensors import Array, TensorInfo, as_declared, as_real, is_quantized


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_arguments(parser)
    samples.add_input_arguments(parser)
    samples.add_random_arguments(parser)
    add = parser.add_argument
    add("--stream", action="store_true", help="carry the model's state from each sample to the next")
    add("--output-dir", type=Path, metavar="DIR", help="where out0.npy, out1.npy and so on go")
    add("--dequantize", action="store_true", help="give quantized outputs as real values")
    add("--trace", nargs="?", const="npz", choices=WRITERS, help="save every tensor too (default form: npz)")
    add("--classes", "--labels", type=Path, metavar="FILE", help="the names of the first output's classes, by line")


def main(args: argparse.Namespace) -> int:
    session = options.load(args)
    given = samples.from_files_or_random(args, session)
    if args.output_dir is None and (args.trace or (given.count > 1 and not given.files)):
        raise InputError("a trace or a stack of samples needs --output-dir")
    metadata = read_metadata(session)
    classes = [
        find_classes(None if position else args.classes, metadata.output(position), math.prod(info.shape))
        for position, info in enumerate(session.outputs)
    ]
    job = Job(args, session, given)
    best: list[Report] = []

    def note_best(row: int) -> None:
        for output in map(summarize, session.outputs[:1], job.latest, classes):
            best.extend({"sample": given.name(row), **item} for item in output["largest"][:1])

    def report() -> None:
        facts = {
            "samples": job.finished,
            "failed": [{"row": row, "sample": given.name(row), "error": error} for row, error in job.failures.items()],
            "outputs": list(map(summarize, session.outputs, job.latest, classes)) if given.count == 1 else [],
            "best": best,
        }
        show(facts, describe(facts, args.output_dir), args.json)

    if args.output_dir is not None:
        run_to_folder(job, args)
    else:
        try:
            job.run_all(note_best)
        except KeyboardInterrupt:
            complain(f"interrupted after {job.finished:,} of {counted(given.count, 'sample')}")
            if best:
                report()
            raise
    report()
    return 1 if job.failures else 0


class Job:
    """Runs the samples, and keeps track of how far it has come."""

    def __init__(self, args: argparse.Namespace, session: Session, given: Samples) -> None:
        self._model = session.stream() if args.stream else session
        self._real = [args.dequantize and is_quantized(info) for info in session.outputs]
        if args.dequantize and not any(is_quantized(info) or info.dtype.kind == "f" for info in session.outputs):
            warn("--dequantize does nothing: the model's file gives its outputs no scale, as no TOSA file does")
        self.given, self.outputs = given, session.outputs
        self.traced = traced_tensors(session) if args.trace else []
        self.latest: list[Array] = []  # A sample's outputs, followed by its traced tensors.
        self.failures: dict[int, str] = {}
        self.finished = 0

    def run(self, row: int) -> None:
        inputs = self.given.read(row)
        trace = self._model.trace(inputs) if self.traced else {}
        arrays = [as_declared(trace[x.name], x.dtype) for x in self.outputs] if trace else self._model.run(inputs)
        outputs = [i.dequantize(x) if real else x for i, real, x in zip(self.outputs, self._real, arrays, strict=True)]
        self.latest = outputs + [trace[info.name] for info in self.traced]

    def run_all(self, keep: Callable[[int], None]) -> None:
        """Calls `keep` for each row that succeeds, while its results are the `latest`."""
        with tqdm(range(self.given.count), unit=" samples", delay=0.5, leave=False, disable=None) as rows:
            for row in rows:
                try:
                    self.run(row)
                except (InputError, ModelError, Unpredictable) as error:  # A ModelError: it cannot take this size.
                    if self.given.count == 1:
                        raise
                    self.failures[row] = str(error)
                    complain(f"sample {row} failed: {error}")
                else:
                    keep(row)
                self.finished = row + 1
        if len(self.failures) == self.given.count:
            raise InputError(f"all {self.given.count} samples failed")


def run_to_folder(job: Job, args: argparse.Namespace) -> None:
    """Earlier results stay until all new ones are written. An interrupted run saves what it has, beside them."""
    folder: Path = args.output_dir
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--output-dir {folder}: {error.strerror}; expected a folder that can be written") from error
    if job.given.count > 1:
        results.check_sample_list_is_free(folder)
    try:
        with saving.staging(folder) as partial:
            count = len(job.outputs) + len(job.traced)
            stacks = [results.Stack(partial / f"out{i}.npy", job.given.stacked) for i in range(count)]

            def store(row: int) -> None:
                for stack, array in zip(stacks, job.latest, strict=True):
                    stack.store(row, array)

            try:
                job.run_all(store)
            except KeyboardInterrupt:
                if job.finished <= len(job.failures):
                    complain("interrupted before any sample was finished")
                    raise
                target = folder / results.INTERRUPTED if any(results.saved_files(folder)) else folder
                save(job, args, stacks, partial / "ready", target)
                complain(f"interrupted: the first {job.finished} of {job.given.count} samples are saved in {target}")
                raise
            save(job, args, stacks, partial / "ready", folder)
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"--output-dir {folder}: {reason}; nothing was saved, and earlier results remain") from error


def save(job: Job, args: argparse.Namespace, stacks: list[results.Stack], ready: Path, folder: Path) -> None:
    with signals.deferred():
        ready.mkdir()
        for stack in stacks[: len(job.outputs)]:
            if stack.finish(job.finished):
                stack.path.replace(ready / stack.path.name)
            else:
                stack.save_by_row(ready / f"{stack.path.stem}.npz")
        traced = stacks[len(job.outputs) :]
        if not all(stack.finish(job.finished) for stack in traced):
            warn("no trace is saved, since the samples' tensors differ in size; trace them one at a time")
        elif args.trace:
            values = [np.load(stack.path, mmap_mode="r") for stack in traced]
            WRITERS[args.trace](ready, list(zip(job.traced, values, strict=True)))
        if job.given.count > 1:
            results.write_sample_list(ready, job.finished, job.given.name, job.failures)
        results.publish(ready, folder, [*(path for paths in args.input for path in paths)])


def summarize(info: TensorInfo, array: Array, classes: Classes) -> Report:
    """An output and its five largest values, which for a classifier are its best classes."""
    flat = as_real(array).reshape(-1)
    best = [(int(i), flat[i].item()) for i in np.argsort(-flat.astype(np.float64), kind="stable")[:5]]
    largest = [
        {"index": index, "value": value} | ({"class": classes.name(index)} if classes.name(index) else {})
        for index, value in best
        if math.isfinite(value)
    ]
    return {"name": info.name, "dtype": array.dtype.name, "shape": array.shape, "largest": largest}


def describe(report: Report, folder: Path | None) -> Iterator[str]:
    for position, output in enumerate(report["outputs"]):
        heading = f'out{position} "{output["name"]}" {output["dtype"]}{list(output["shape"])}, largest:'
        values = [f"[{item['index']}] {round(item['value'], 6)}" for item in output["largest"]]
        if any("class" in item for item in output["largest"]):
            yield heading
            for value, item in zip(values, output["largest"], strict=True):
                yield f"  {value:{max(map(len, values))}}  {item.get('class', '')}".rstrip()
        else:
            yield f"{heading} {', '.join(values)}"
    for item in [] if report["outputs"] else report["best"]:
        yield f"{item['sample']}: [{item['index']}] {round(item['value'], 6)}  {item.get('class', '')}".rstrip()
    if failed := len(report["failed"]):
        rows = "; their rows are zeros (see samples.csv)" if folder else ""
        yield f"{failed} of {counted(report['samples'], 'sample')} failed{rows}."
    if folder is not None:
        yield f"Saved in {folder}"
