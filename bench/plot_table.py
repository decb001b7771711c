#!/usr/bin/env python3
"""Plots the best peer's time over warpfold's for each workload. Each file that `compare.py --keep` wrote is a panel."""

import argparse
from pathlib import Path
from statistics import geometric_mean

from compare import contests, read
from matplotlib import pyplot, ticker

FASTER, SLOWER = "tab:blue", "tab:orange"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", help="the file to write")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--titles", nargs="+", help="one for each file; default: the files' names")
    options = parser.parse_args()
    titles = options.titles or [file.stem for file in options.files]
    if len(titles) != len(options.files):
        parser.error("give one title for each file")

    panels = [
        sorted((peer["ms"] / own["ms"], f"{own['workload']} ({peer['peer']})") for own, peer in contests(read([file])))
        for file in options.files
    ]
    size = (6 * len(panels), 1.2 + 0.2 * max(map(len, panels)))
    figure, axes = pyplot.subplots(1, len(panels), figsize=size, sharex=True, squeeze=False, layout="constrained")
    for plot, title, panel in zip(axes.flat, titles, panels, strict=True):
        speed_ups, labels = zip(*panel, strict=True)
        # Bars start at 1 on a logarithmic axis, so half as fast is as long as twice as fast.
        colours = [FASTER if speed_up >= 1 else SLOWER for speed_up in speed_ups]
        bars = plot.barh(labels, [speed_up - 1 for speed_up in speed_ups], left=1, color=colours)
        plot.bar_label(bars, [f"{speed_up:.2f}" for speed_up in speed_ups], padding=3, fontsize="small")
        plot.axvline(1, color="black", linewidth=1)
        plot.set_xscale("log", base=2)
        plot.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}×"))
        plot.set(title=f"{title}\ngeometric mean {geometric_mean(speed_ups):.2f}×", ylim=(-0.7, len(panel) - 0.3))
        plot.tick_params(axis="y", labelsize="small")
    least, most = min(panel[0][0] for panel in panels), max(panel[-1][0] for panel in panels)
    axes[0, 0].set_xlim(min(least, 1) / 2, max(most, 1) * 2)
    figure.supxlabel("best peer's time over warpfold's: left of 1×, warpfold is slower", fontsize="medium")
    figure.savefig(options.picture)


if __name__ == "__main__":
    main()
