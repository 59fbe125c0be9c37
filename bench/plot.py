#!/usr/bin/env python3
"""Draws the results of peers.py --json: each peer's time as a multiple of bitlane's."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure

PEERS = {"litert": ("LiteRT", "#e69f00"), "openvino": ("OpenVINO", "#0072b2")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--title", default="")
    args = parser.parse_args()

    results = json.loads(args.results.read_text())
    figure = Figure(figsize=(7.5, 1.2 + 0.42 * len(results)), layout="constrained")
    axes = figure.subplots()
    for offset, (peer, (label, colour)) in zip((-0.2, 0.2), PEERS.items(), strict=True):
        ratios = {row + offset: times[peer]["ratio"] for row, times in enumerate(results.values()) if peer in times}
        bars = axes.barh(list(ratios), list(ratios.values()), height=0.38, label=label, color=colour)
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=1, label="bitlane")
    axes.set_yticks(range(len(results)), list(results))
    axes.invert_yaxis()
    axes.set(xlabel="Time as a multiple of bitlane's", title=args.title)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(args.picture, dpi=110)


if __name__ == "__main__":
    main()
