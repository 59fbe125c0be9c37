"""Show the version, the CPU and the backends of this build."""

import argparse
import os
import platform
import re
from pathlib import Path

from bitlane import _core
from bitlane._cli.printing import show


def add_arguments(_: argparse.ArgumentParser) -> None:
    pass


def cpu_name() -> str:
    match = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else platform.machine()


def main(args: argparse.Namespace) -> int:
    cpu, cpus, isas, backends = cpu_name(), len(os.sched_getaffinity(0)), _core.isas(), _core.backends()
    lines = [
        f"bitlane {_core.version}",
        f"CPU: {cpu} ({cpus} available)",
        f"instruction sets: {', '.join(isas)}",
        f"backends: {', '.join(backends)}",
    ]
    if "xnnpack" not in backends:
        lines.append("xnnpack is left out: it was not installed when this package was built, so float32 is slower")
    show({"version": _core.version, "cpu": cpu, "cpus": cpus, "isas": isas, "backends": backends}, lines, args.json)
    return 0
