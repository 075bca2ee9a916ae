"""Plots which address each thread of a block touches: plot.py TRACE PICTURE."""

import sys
from collections import defaultdict

import devshadow
import matplotlib.pyplot as plt
import numpy as np

MOST_LAUNCHES = 4


def main(trace: str, picture: str) -> None:
    launches = defaultdict(list)
    for batch in devshadow.read_trace(trace):
        if batch.launch and batch.launch.number <= MOST_LAUNCHES:
            launches[batch.launch.number].append(batch)
    _, (plots,) = plt.subplots(
        1, len(launches), figsize=(9, 4), sharey=True, squeeze=False, layout="constrained"
    )
    start = min(it.records["address"].min() for batches in launches.values() for it in batches)
    for plot, (number, batches) in zip(plots, sorted(launches.items()), strict=True):
        records = np.concatenate([batch.records for batch in batches])
        for site in np.unique(records["site"]):
            own = records[records["site"] == site]
            kind = "store" if own["is_store"][0] else "load"
            label = f"{batches[0].labels['site'][site]} {kind}"
            plot.scatter(own["thread"], own["address"] - start, s=4, label=label)
        plot.set(title=f"launch {number}", xlabel="thread in its block")
        plot.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, markerscale=3)
    plots[0].set_ylabel("byte offset")
    plt.savefig(picture, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
