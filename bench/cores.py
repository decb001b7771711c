#!/usr/bin/env python3
"""Runs warpfold's CPU target on more and more threads, and prints a Markdown table of its speed-ups over one.

Each time is the fastest round's median, and every checksum is checked.
"""

import argparse
import os
from statistics import geometric_mean

from compare import BENCH, Line, fastest, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", nargs="+", type=int, default=[2, 4, 8, 16], help="the counts to compare with 1")
    parser.add_argument("--scale", choices=["check", "cpu", "full"], default="cpu")
    parser.add_argument("--only", help="workloads, separated by commas")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--bench", default=BENCH)
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if not all(1 < threads <= cores for threads in options.threads):
        parser.error(f"--threads must be from 2 to {cores}, the number of cores here")
    only = ["--only", options.only] if options.only else []

    lines: dict[int, list[Line]] = {threads: [] for threads in [1, *options.threads]}
    for _ in range(options.rounds):
        for threads, measured in lines.items():
            os.environ["RAYON_NUM_THREADS"] = str(threads)
            measured.extend(measure([options.bench, "--device", "cpu", "--scale", options.scale, *only]))
    alone, *others = map(fastest, lines.values())
    speed_ups = {name: [line["ms"] / other[name]["ms"] for other in others] for name, line in alone.items()}

    def print_row(name: str, time: str, figures: list[float]) -> None:
        print(f"| {name} | {time} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")

    print(f"| workload | 1 thread, ms | {' | '.join(f'{threads} threads' for threads in list(lines)[1:])} |")
    print("|---" * (1 + len(lines)) + "|")
    for name, figures in speed_ups.items():
        print_row(name, f"{alone[name]['ms']:.4g}", figures)
    print_row("geometric mean", "", [geometric_mean(column) for column in zip(*speed_ups.values(), strict=True)])


if __name__ == "__main__":
    main()
