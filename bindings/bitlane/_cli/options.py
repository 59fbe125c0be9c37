"""The arguments that say which model to load and how."""

import argparse
from pathlib import Path
from typing import Any

from bitlane._session import Session

ARITHMETICS = ("tflite", "litert", "tflite-micro", "cmsis-nn")
ROUNDINGS = ("double", "single")


def count(text: str) -> int:
    if not 1 <= (value := int(text)) < 2**31:
        raise ValueError(text)
    return value


def seed(text: str) -> int:
    if (value := int(text)) < 0:
        raise ValueError(text)
    return value


def amount(text: str) -> float:
    if not 0 <= (value := float(text)) < float("inf"):
        raise ValueError(text)
    return value


def named_shape(text: str) -> tuple[str, list[int]]:
    name, sizes = text.rsplit("=", 1)
    return name, [count(size) for size in sizes.split(",")]


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a TFLite or TOSA model, binary or JSON")
    add = parser.add_argument_group("how the model runs").add_argument
    add("--arithmetic", choices=ARITHMETICS, default="tflite", help="whose integer arithmetic a TFLite model gets")
    add("--rounding", choices=ROUNDINGS, default="double", help="single is as with TFLITE_SINGLE_ROUNDING")
    add("--threads", type=count, metavar="N", help="the most threads to use (default: the CPU budget)")
    add("--max-isa", metavar="NAME", help="the best instruction set to use, from `bitlane info`")
    add("--backends", type=lambda text: text.split(","), metavar="A,B", help="the backends that may be used")
    add("--strict", action="store_true", help="refuse what would otherwise run with a warning")
    add("--checked", action="store_true", help="fail where data breaks a REQUIRE of TOSA")
    add("--signature", metavar="KEY", help="which signature of a TFLite model to run")
    add("--shape", type=named_shape, action="append", default=[], metavar="NAME=1,2", help="another shape for an input")


def load(args: argparse.Namespace, **changes: Any) -> Session:
    names = ("model", "arithmetic", "rounding", "threads", "max_isa", "backends", "strict", "checked", "signature")
    settings: dict[str, Any] = {name: vars(args)[name] for name in names} | {"shapes": dict(args.shape)}
    return Session(**settings | changes)
