"""The table and the plot."""

import math
from pathlib import Path
from statistics import geometric_mean

from .reducers import Run

Runs = dict[str, dict[str, Run]]
LABELS = {"clreduce": "clreduce", "earlier": "earlier", "cvise": "C-Vise", "shrinkray": "Shrink Ray"}
COLOURS = {"clreduce": "#c0392b", "earlier": "#7f8c8d", "cvise": "#2471a3", "shrinkray": "#229954"}


def table(runs: Runs) -> str:
    lines = [
        "| Case (tokens) | Reducer | Tokens | Seconds | To 250 tokens | Variants | Builds | Peak MB |",
        "|---|---|--:|--:|--:|--:|--:|--:|",
    ]
    for case, by_reducer in runs.items():
        for row, (reducer, run) in enumerate(by_reducer.items()):
            title = f"`{case}` ({run.curve[0][1]:,})" if row == 0 else ""
            seconds = f"{run.seconds:.0f}" if run.finished else f"{run.seconds:.0f} (cap)"
            postable = "never" if run.seconds_to_250 is None else f"{run.seconds_to_250:.0f}"
            lines.append(
                f"| {title} | {LABELS[reducer]} | {run.tokens:,} | {seconds} | {postable} "
                f"| {run.variants:,} | {run.builds:,} | {run.peak_bytes / 1e6:,.0f} |"
            )
    return "\n".join([*lines, "", *_ratios(runs)])


def _ratios(runs: Runs) -> list[str]:
    ours = {case: by_reducer["clreduce"] for case, by_reducer in runs.items() if "clreduce" in by_reducer}
    times, sizes = [], []
    for case, run in ours.items():
        if peers := [peer for name, peer in runs[case].items() if name not in ("clreduce", "earlier")]:
            times.append(run.seconds / min(peer.seconds for peer in peers))
            if (smallest := min(peers, key=lambda peer: peer.tokens)).finished:
                sizes.append(run.tokens / smallest.tokens)
    lines = []
    if pairs := [(run, runs[case]["earlier"]) for case, run in ours.items() if "earlier" in runs[case]]:
        speeds = [old.seconds / new.seconds for new, old in pairs]
        shares = [new.tokens / old.tokens for new, old in pairs]
        lines.append(
            f"Against the earlier clreduce: {geometric_mean(speeds):.2f} times as fast, {min(speeds):.2f} at worst; "
            f"{geometric_mean(shares):.2f} of the size, {max(shares):.2f} at worst ({len(pairs)} cases)."
        )
    if times:
        lines.append(
            f"Time over the faster peer's: mean {geometric_mean(times):.3f}, "
            f"worst {max(times):.3f} ({len(times)} cases)."
        )
    if sizes:
        lines.append(
            f"Size over the better peer's, where it finished: mean {geometric_mean(sizes):.2f} ({len(sizes)} cases)."
        )
    if ours:
        memory = max(run.own_peak_bytes for run in ours.values()) / 1e6
        cpu = sum(run.own_cpu_seconds for run in ours.values())
        wall = sum(run.seconds for run in ours.values())
        lines.append(f"clreduce's own process: at most {memory:.0f} MB, and {cpu:.1f} s of CPU in {wall:.0f} s.")
    return lines


def plot(runs: Runs, path: Path) -> None:
    # Imported here so that the table needs only the standard library.
    from matplotlib.figure import Figure

    columns = min(4, len(runs))
    rows = math.ceil(len(runs) / columns)
    figure = Figure(figsize=(3.2 * columns, 2.5 * rows), layout="constrained")
    for index, (case, by_reducer) in enumerate(runs.items()):
        axes = figure.add_subplot(rows, columns, index + 1, title=case, xscale="log", yscale="log")
        for reducer, run in by_reducer.items():
            points = [*run.curve, (run.seconds, run.tokens)]
            seconds, tokens = [max(at, 1) for at, _ in points], [size for _, size in points]
            axes.step(seconds, tokens, where="post", label=LABELS[reducer], color=COLOURS[reducer])
        if index == 0:
            axes.legend(fontsize="small")
    figure.supxlabel("seconds")
    figure.supylabel("tokens")
    figure.savefig(path, dpi=80)
