"""Saves the first node at fault as a model of its own, with the data that shows the fault."""

import argparse
import zipfile
from collections.abc import Sequence

import numpy as np

from bitlane._cli import options
from bitlane._cli.comparison import CAUSES, Case, Finding
from bitlane._cli.cutting import cut_tflite, cut_tosa
from bitlane._errors import InputError
from bitlane._session import Session


def extract(args: argparse.Namespace, session: Session, case: Case, differing: Sequence[Finding]) -> None:
    finding = next((finding for finding in differing if finding.verdict == CAUSES and finding.layer), None)
    if finding is None or finding.layer is None or finding.own is None:
        raise InputError("there is no node to extract: only the inputs cause differences")
    layer, contents = finding.layer, args.model.read_bytes()
    if contents[4:8] == b"TFL3":
        name, model = "model.tflite", cut_tflite(contents, layer, args.signature)
    elif contents[4:8] == b"TOSA":
        name, model = "model.tosa", cut_tosa(contents, layer)
    else:
        raise InputError("--extract needs the model in its binary form, not as JSON")
    shapes = {info.name: info.shape for info in layer.reads} if args.shape else None
    alone = options.load(args, model=model, signature=None, shapes=shapes)

    # A stateful node needs the calls that led up to the fault as well.
    rows = slice(0, finding.own.call + 1) if case.carries_state else finding.own.call
    traces = [{i.name: trace[i.name] for i in layer.reads + layer.writes} for trace in case.replays(session)]
    computed = {name: np.stack([trace[name] for trace in traces]) for name in traces[0]}
    inputs = [case.dump.values.get(info.index, computed[info.name]) for info in layer.reads]
    files = {f"in{position}.npy": stack for position, stack in enumerate(inputs)}
    for position, (info, output) in enumerate(zip(layer.writes, alone.outputs, strict=True)):
        files[f"expected/out{position}.npy"] = computed[info.name]
        if info.index in case.dump.values:
            files[f"dump/{output.index}.npy"] = case.dump.values[info.index]
    with zipfile.ZipFile(args.extract, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, model)
        for file, stack in files.items():
            with archive.open(file, "w", force_zip64=True) as member:
                np.save(member, stack[rows, ...])
