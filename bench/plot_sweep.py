#!/usr/bin/env python3
"""Plots the lines of the `sweep_*` probes, from standard input. Of several runs, it takes the best at each length."""

import argparse
import json
import sys

from matplotlib import pyplot, ticker

TITLES = {
    "sweep_sum": "row sums",
    "sweep_scan": "row scans",
    "sweep_softmax": "softmax",
    "sweep_layer_norm": "layer normalisation",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", help="the file to write")
    picture: str = parser.parse_args().picture

    best: dict[str, dict[int, float]] = {name: {} for name in TITLES}
    for line in map(json.loads, sys.stdin):
        shares = best[line["workload"]]
        for length, percent in zip(line["lens"], line["percent"], strict=True):
            shares[length] = max(percent, shares.get(length, 0))

    figure, axes = pyplot.subplots(2, 2, figsize=(9, 5), sharex=True, sharey=True, layout="constrained")
    for plot, (name, title) in zip(axes.flat, TITLES.items(), strict=True):
        for label, is_power in [("powers of two", True), ("odd lengths beside them", False)]:
            lengths = [length for length in best[name] if (length.bit_count() == 1) == is_power]
            plot.plot(lengths, [best[name][length] for length in lengths], "o-", markersize=3, label=label)
        plot.axhline(70, color="grey", linestyle=":")
        plot.set_xscale("log", base=2)
        plot.set(title=f"{title}: at least {min(best[name].values()):.0f}%", ylim=(0, 110))
        plot.yaxis.set_major_formatter(ticker.PercentFormatter())
    axes[0, 0].legend(loc="lower left")
    figure.supxlabel("row length")
    figure.supylabel("share of the copy bandwidth")
    figure.savefig(picture)


if __name__ == "__main__":
    main()
