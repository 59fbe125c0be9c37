#!/usr/bin/env python3
"""Reports, by kernel, how close the dispatcher's estimates are to the times of some models' steps.

It counts the steps that take more than 20 microseconds on one thread. A step without an estimate is a miss.
"""

from __future__ import annotations

import argparse
import dataclasses
import statistics
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from peers import label_of, sample_inputs

import bitlane
from bitlane import _debug

LEAST_NANOSECONDS = 20_000
CLOSE = 1.5
# Each step keeps its best run. The models take turns, so that a slow spell of the machine does not spoil all of one
# model's runs. Only the first run of a turn finds the caches filled by the others.
TURNS, RUNS = 4, 3


def long_steps(models: Iterable[Path], isa: str | None = None) -> list[tuple[Path, _debug.TimedStep]]:
    """The steps that count, each with its model."""
    sessions = {model: (bitlane.Session(model, threads=1, max_isa=isa), sample_inputs(model)) for model in models}
    runs = defaultdict[Path, list[list[_debug.TimedStep]]](list)
    for _ in range(TURNS):
        for model, (session, inputs) in sessions.items():
            runs[model] += [_debug.time_steps(session, inputs)[0] for _ in range(RUNS)]
    return [
        (model, dataclasses.replace(same[0], nanoseconds=least))
        for model in sessions
        for same in zip(*runs[model], strict=True)
        if (least := min(step.nanoseconds for step in same)) > LEAST_NANOSECONDS
    ]


def is_close(ratio: float) -> bool:
    return 1 / CLOSE <= ratio <= CLOSE


def family_of(step: _debug.TimedStep) -> str:
    """Its kernel, without an epilogue or the links of a chain."""
    return f"{step.backend}: {step.kernel.split(' + ')[0].split(' of ')[0]}"


def describe(name: str, ratios: list[float]) -> str:
    share = statistics.fmean(map(is_close, ratios))
    return f"{name:46}{len(ratios):6}{share:8.1%}{min(ratios):8.2f}{statistics.median(ratios):8.2f}{max(ratios):8.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--isa", choices=bitlane.isas(), help="the best instruction set to use")
    parser.add_argument("--misses", action="store_true", help="also list each step that is not close")
    args = parser.parse_args()

    by_family = defaultdict[str, list[float]](list)
    for model, step in long_steps(args.models, args.isa):
        ratio = step.estimated_nanoseconds / step.nanoseconds
        by_family[family_of(step)].append(ratio)
        if args.misses and not is_close(ratio):
            print(f"{ratio:5.2f} of {step.nanoseconds / 1e3:6.0f} us  {label_of(model)} {step.layers} {step.kernel}")
    if not by_family:
        parser.error(f"no step takes more than {LEAST_NANOSECONDS // 1000} microseconds")

    print(f"An estimate is close within a factor of {CLOSE}. The last three columns are estimates over times.")
    print(f"{'kernel':46}{'steps':>6}{'close':>8}{'least':>8}{'median':>8}{'most':>8}")
    for family, ratios in sorted(by_family.items(), key=lambda item: -len(item[1])):
        print(describe(family, ratios))
    print(describe("all", [ratio for ratios in by_family.values() for ratio in ratios]))


if __name__ == "__main__":
    main()
