"""Find the first tensor in which a device or another runtime differs, and say why. Exits with 1 if any differs."""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

from bitlane._cli import options, samples, saving
from bitlane._cli.compare_page import page
from bitlane._cli.compare_text import account, findings_table
from bitlane._cli.comparison import CAUSES, UNKNOWN, Case, Finding, earliest_first, examine
from bitlane._cli.dump_reading import Dump, read_dump
from bitlane._cli.extract import extract
from bitlane._cli.printing import Report, show
from bitlane._data.arrays import open_axes
from bitlane._debug import traced_tensors
from bitlane._errors import InputError, ModelError, Unpredictable
from bitlane._eval.rival import ARITHMETICS, ROUNDINGS, undated
from bitlane._session import Session
from bitlane._tensors import Array, as_declared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_arguments(parser)
    samples.add_input_arguments(parser)
    add = parser.add_argument
    add(
        "--against",
        type=Path,
        required=True,
        metavar="DUMP",
        help="a .npz file, or a folder of .npy, raw or text files, named by tensor name or index; a .crc32 list; the "
        "folder that `run` saved; or TFLite Micro's layer-by-layer output. Without --input, it gives the inputs too",
    )
    add("--stream", action="store_true", help="the inputs and the dump hold consecutive calls of a stateful model")
    add("--float-tolerance", type=options.amount, default=1e-4, metavar="T", help="allow T * (1 + |x|) (default: 1e-4)")
    add("--html", type=Path, metavar="FILE", help="save a page with a plot of the error by layer")
    add("--extract", type=Path, metavar="ZIP", help="save the first node at fault as a model, with its data")


def load_for_inputs(args: argparse.Namespace) -> Session:
    """Where the model leaves sizes open, the inputs decide those of all tensors."""
    session = options.load(args)
    if args.shape or not any(map(open_axes, session.inputs)):
        return session
    if args.input:
        given = samples.from_files(args, session)
        failed = read_dump(args.against, session, only_inputs=True).failed_calls
        row = next((row for row in range(given.count) if row not in failed), 0)
        shapes = [array.shape for array in given.read(row)]
    else:
        stacks = read_dump(args.against, session, only_inputs=True).values
        shapes = [stacks[info.index].shape[1:] if info.index in stacks else info.shape for info in session.inputs]
    args.shape = [(info.name, shape) for info, shape in zip(session.inputs, shapes, strict=True) if shape != info.shape]
    return options.load(args) if args.shape else session


def read_calls(args: argparse.Namespace, session: Session, dump: Dump) -> dict[int, list[Array]]:
    stacks = dump.values | dump.checksums
    if not args.input and all(info.index in dump.values for info in session.inputs):
        count = min(map(len, stacks.values()))
        rows = [row for row in range(count) if row not in dump.failed_calls]
        calls = {row: [as_declared(dump.values[x.index][row, ...], x.dtype) for x in session.inputs] for row in rows}
    elif not args.input:
        raise InputError(f"{args.against}: holds no values for the inputs; expected --input, or a trace that has them")
    else:
        given = samples.from_files(args, session)
        count = given.count
        calls = {row: given.read(row) for row in range(count) if row not in dump.failed_calls}
    for info in traced_tensors(session):
        if info in dump and (found := len(stacks[info.index])) != count:
            raise InputError(f"{args.against}: {info} is there for {found} calls; expected {count}, as the inputs")
    if not any(
        info in dump for info in traced_tensors(session) if info not in session.inputs or info in session.outputs
    ):
        raise InputError(f"{args.against}: matches no tensor but the inputs; its other entries are {dump.ignored[:3]}")
    return calls


def alternatives(args: argparse.Namespace, session: Session, case: Case) -> Iterator[tuple[Report, set[int]]]:
    """Other settings, smaller changes first, and the tensors that are still not the dump's under each."""
    if len(case.calls) > 1:
        changed = replace(case, carries_state=not case.carries_state)
        yield {"state": "wiped" if case.carries_state else "carried"}, set(changed.differences(session))
    settings = [
        {name: value for name, value in zip(("arithmetic", "rounding"), pair, strict=True) if value != vars(args)[name]}
        for pair in product(ARITHMETICS, ROUNDINGS)
    ]
    for changes in sorted(filter(None, settings), key=len):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                differing = set(case.differences(options.load(args, **changes)))
        except (ModelError, Unpredictable):
            continue  # That reference could not have made the dump.
        yield changes, differing


def explain(findings: Sequence[Finding], tried: Iterator[tuple[Report, set[int]]]) -> tuple[list[Report], list[Report]]:
    """The settings that account for every difference; or else those that mend as many tensors as they spoil."""
    causes = [finding for finding in findings if finding.verdict == CAUSES]
    if not causes:
        return [], []  # Every node is right as it is, so any setting would seem to be an explanation.
    complete: list[Report] = []
    partial: list[Report] = []
    for changes, differing in tried:
        mended = [finding.info.name for finding in causes if finding.info.index not in differing]
        others = [finding for finding in findings if finding.verdict != CAUSES and finding.info.index in differing]
        remaining = [finding.info.name for finding in others]
        spoiled = sum(finding.verdict != UNKNOWN for finding in others)
        if not differing:
            # A later release of a runtime is named only if the earlier one explains less.
            spellings = {*changes.items(), *((name, undated(value)) for name, value in changes.items())}
            complete += [] if any(simpler.items() <= spellings for simpler in complete) else [changes]
        elif len(mended) >= max(1, spoiled) and not any(
            set(mended) <= set(other["tensors"]) and set(remaining) >= set(other["others_differing"])
            for other in partial
        ):
            partial.append({"settings": changes, "tensors": mended, "others_differing": remaining})
    return complete, [] if complete else partial


def finding_report(finding: Finding) -> Report:
    return {
        "tensor": finding.info.name,
        "index": finding.info.index,
        "node": finding.layer and finding.layer.index,
        "op": finding.layer and finding.layer.op,
        "shape": finding.info.shape,
        "dtype": finding.info.dtype.name,
        "verdict": finding.verdict,
        **(asdict(finding.difference) if finding.difference else {}),
        "own": finding.own and asdict(finding.own),
        "unseen_nodes": finding.unseen,
    }


def main(args: argparse.Namespace) -> int:
    session = load_for_inputs(args)
    dump = read_dump(args.against, session)
    case = Case(read_calls(args, session, dump), dump, args.stream, args.float_tolerance)
    findings = examine(session, case)
    differing = earliest_first(findings)
    explanations, partial = explain(findings, alternatives(args, session, case)) if differing else ([], [])
    report: Report = {
        "first_difference": finding_report(differing[0]) if differing else None,
        "explanations": explanations,
        "partial_explanations": partial,
        "calls": len(case.calls),
        "failed_calls": sorted(dump.failed_calls),
        "traced": len(traced_tensors(session)),
        "ignored": dump.ignored,
        "tensors": [finding_report(finding) for finding in findings],
    }
    if args.html:
        saving.save_text(args.html, page(f"{args.model.name} against {args.against.name}", report))
    rows = [tensor for tensor in report["tensors"] if "call" in tensor]
    show(report, [*account(report), *(["", *findings_table(rows)] if len(rows) > 1 else [])], args.json)
    if args.extract and differing:
        extract(args, session, case, differing)
    return 1 if differing else 0
