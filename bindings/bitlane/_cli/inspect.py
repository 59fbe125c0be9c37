"""Show a model's inputs, outputs and plan, with each backend's reason for declining a step."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from bitlane import _debug
from bitlane._cli import options
from bitlane._cli.printing import Report, printable, shorten, show, table, tensor_report
from bitlane._session import Session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_arguments(parser)
    parser.add_argument("--dot", type=Path, metavar="FILE", help="save a drawing for Graphviz")


def label(*lines: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return 'label="' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'


def drawing(session: Session, plan: list[Report]) -> Iterator[str]:
    yield 'digraph model {\n  node [shape=box, fontname="sans-serif"]\n  edge [fontname="sans-serif", fontsize=10]'
    layers = _debug.layers(session)
    writers = {info.name: (f"n{layer.index}", info) for layer in layers for info in layer.writes}
    for info in session.inputs:
        writers[info.name] = (f"in{info.index}", info)
        yield f"  in{info.index} [shape=ellipse, {label(shorten(info.name))}]"
    readers = [(f"n{layer.index}", info.name) for layer in layers for info in layer.reads]
    for position, info in enumerate(session.outputs):
        readers.append((f"out{position}", info.name))
        yield f"  out{position} [shape=ellipse, {label(shorten(info.name))}]"
    kernels: dict[int, dict[str, None]] = defaultdict(dict)
    for step in plan:
        for node in step["nodes"]:
            kernels[node][shorten(f"{step['backend']}: {step['kernel']}", 120)] = None
    for layer in layers:
        yield f"  n{layer.index} [{label(f'{layer.index} {layer.op}', *kernels[layer.index])}]"
    for reader, name in readers:
        if name in writers:
            writer, info = writers[name]
            yield f"  {writer} -> {reader} [{label(f' {info.dtype}{list(info.shape)}')}]"
    yield "}\n"


def describe(report: Report) -> Iterator[str]:
    yield from table(
        ["", "name", "type", "shape", "scale", "zero point"],
        (
            [f"{side[:-1]} {i}", t["name"], t["dtype"], list(t["shape"])]
            + ([f"{t['scale']:.9g}", t["zero_point"]] if t["scale"] else ["", ""])
            for side in ("inputs", "outputs")
            for i, t in enumerate(report[side])
        ),
    )
    yield ""
    header, *rows = table(
        ["node", "operators", "backend", "kernel"],
        ([",".join(map(str, s["nodes"])), "+".join(s["ops"]), s["backend"], s["kernel"]] for s in report["plan"]),
    )
    yield header
    for row, step in zip(rows, report["plan"], strict=True):
        yield row
        yield from (f"        not {backend}: {reason}" for backend, reason in step["declined"].items())


def main(args: argparse.Namespace) -> int:
    session = options.load(args)
    steps = zip(_debug.step_layers(session), session.plan(), strict=True)
    report = {
        "inputs": [tensor_report(info) for info in session.inputs],
        "outputs": [tensor_report(info) for info in session.outputs],
        "plan": [{"nodes": nodes, **asdict(step)} for nodes, step in steps],
    }
    if args.dot:
        args.dot.write_text("\n".join(drawing(session, report["plan"])), "utf-8")
    show(report, describe(report), args.json)
    return 0
