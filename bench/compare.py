#!/usr/bin/env python3
"""Runs warpfold and its peers in alternating rounds, checks every checksum, and prints a Markdown table.

Each figure is the fastest round's median, because shared cores are noisy.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

PEERS = Path(__file__).resolve().parent / "peers"
BENCH = str(PEERS.parents[1] / "target/release/warpfold-bench")
US = "warpfold"
PYTHON_PEERS = ("numpy", "numba")
Line = dict[str, Any]


def verify(lines: list[Line]) -> list[Line]:
    """Ends the run if a line has a wrong checksum."""
    text = "\n".join(map(json.dumps, lines))
    subprocess.run([sys.executable, str(PEERS / "verify.py")], input=text, stdout=sys.stderr, text=True, check=True)
    return lines


def measure(command: list[str]) -> list[Line]:
    """The lines that `command` prints, verified."""
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return verify([json.loads(line) for line in text.splitlines()])


def read(files: list[Path]) -> list[Line]:
    """The lines that earlier runs kept, verified."""
    lines = verify([json.loads(line) for file in files for line in file.read_text().splitlines()])
    if len(scales := {line["scale"] for line in lines}) > 1:
        sys.exit(f"the lines are of several scales: {', '.join(sorted(scales))}")
    return lines


def fastest(lines: Iterable[Line]) -> dict[str, Line]:
    """The fastest line of each workload, in the order in which they first ran."""
    best: dict[str, Line] = {}
    for line in lines:
        best[line["workload"]] = min(best.get(line["workload"], line), line, key=lambda line: line["ms"])
    return best


def contests(lines: list[Line]) -> list[tuple[Line, Line]]:
    """Our fastest line and the peers', for each workload that both ran."""
    ours = fastest(line for line in lines if line["peer"] == US)
    theirs = fastest(line for line in lines if line["peer"] != US)
    if not ours.keys() & theirs.keys():
        sys.exit("no workload has a time from both warpfold and a peer")
    return [(own, theirs[workload]) for workload, own in ours.items() if workload in theirs]


def mean_speed_up(lines: list[Line]) -> str:
    speed_ups = [peer["ms"] / own["ms"] for own, peer in contests(lines)]
    return f"{geometric_mean(speed_ups):.2f} ({len(speed_ups)} workloads)"


def print_table(lines: list[Line]) -> None:
    print("| workload | warpfold, ms | best peer, ms | ratio | kernels | peak MiB | compile, ms |")
    print("|---|---|---|---|---|---|---|")
    for own, peer in contests(lines):
        rounds = [line for line in lines if (line["peer"], line["workload"]) == (US, own["workload"])]
        cells = [
            own["workload"],
            f"{own['ms']:.3g}",
            f"{peer['ms']:.3g} {peer['peer']}",
            f"{own['ms'] / peer['ms']:.2f}",
            str(own["kernels"]),
            f"{own['peak_bytes'] / 2**20:.0f}",
            f"{min(line['compile_ms'] for line in rounds):.0f}",
        ]
        print(f"| {' | '.join(cells)} |")
    print(f"\nGeometric mean of the best peer's time over warpfold's: {mean_speed_up(lines)}.")
    if any(line["peer"] in PYTHON_PEERS for line in lines):
        python_alone = [line for line in lines if line["peer"] in (US, *PYTHON_PEERS)]
        print(f"With the better of NumPy and numba alone: {mean_speed_up(python_alone)}.")


def run(options: argparse.Namespace) -> list[Line]:
    on_gpu = options.device == "cuda"
    scale = ["--scale", options.scale or ("full" if on_gpu else "cpu")]
    only = ["--only", options.only] if options.only else []
    peers = options.peers or (["native"] if on_gpu else ["cpu", "rayon"])

    lines: list[Line] = []
    for _ in range(options.rounds):
        ours = measure([options.bench, "--device", options.device, *scale, *only])
        workloads = ",".join(line["workload"] for line in ours)
        lines += ours + measure([str(PEERS / "run.sh"), *scale, "--only", workloads, *peers])
        if options.keep:  # after each round, so that a run that is cut short leaves whole rounds
            options.keep.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("device", nargs="?", choices=["cuda", "cpu"])
    source.add_argument("--read", nargs="+", type=Path, metavar="FILE", help="run nothing, and use what --keep wrote")
    parser.add_argument("--scale", choices=["check", "cpu", "full"], help="default: full for cuda, cpu for cpu")
    parser.add_argument("--only", help="workloads, separated by commas")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", nargs="+", help="default: native for cuda, cpu rayon for cpu; also torch and jax")
    parser.add_argument("--keep", type=Path, metavar="FILE", help="write every measurement there, as a line of JSON")
    parser.add_argument("--bench", default=BENCH)
    options = parser.parse_args()
    if options.read and (options.scale or options.only or options.peers or options.keep):
        parser.error("--read takes no other option")
    print_table(read(options.read) if options.read else run(options))


if __name__ == "__main__":
    main()
