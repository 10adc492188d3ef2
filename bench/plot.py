"""Draws each case that has a target: `python bench/plot.py RESULTS.json docs/performance.svg`."""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

results, picture = sys.argv[1:]
cases = [
    (entry["name"].removeprefix("test_"), entry["extra_info"])
    for entry in json.loads(Path(results).read_text())["benchmarks"]
    if entry["extra_info"].get("target")
]
names = [name for name, _ in cases]
ratios = [row["ratio"] for _, row in cases]
targets = [row["target"] for _, row in cases]

figure = Figure(figsize=(8, 0.8 + 0.2 * len(cases)), layout="constrained")
axes = figure.subplots()
axes.axvline(1, color="0.6", linewidth=1)
axes.hlines(names, 1, ratios, color="C0")
axes.plot(ratios, names, "o", color="C0", label="measured")
axes.plot(targets, names, "|", color="C3", markersize=9, markeredgewidth=2, label="target")
axes.set(xscale="log", xlabel="times better than the peer", ylim=(len(cases), -1))
axes.tick_params(axis="y", labelsize=8)
axes.legend(loc="lower right")
# Text stays text, and the file changes only when the figures do.
with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tfbuf"}):
    figure.savefig(picture, metadata={"Date": None} if picture.endswith(".svg") else None)
