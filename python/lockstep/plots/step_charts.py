"""Figures of one step or request: from peak to useful work, the pipeline, the network, and memory."""

import pandas
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from .hover import describe_bars, describe_box
from .losses import (Cause, losses_from_peak, narrow_precision, peak_name, request_seconds, share_in_step,
                     useful_share)
from .metrics import duration, number, shortened
from .results import Fields
from .style import (INK, NEUTRAL, PALE, USEFUL, Chart, height_for, label_rows, new_axes, side_legend, thinned,
                    write_beside)

# By the first word of a call's name.
PASSES = {
    "forward": Cause("Forward", "#6DBF7B"),
    "backward": Cause("Backward", USEFUL),
    "weights": Cause("Weight gradients", "#06301A"),
}
PAIRED_PASSES = Cause("Forward with backward", "#DDCC77")
OTHER_PASS = Cause("Other", NEUTRAL)
BETWEEN_PASSES = Cause("Between passes", "#E4E4E4")
MOST_DESCRIBED_CALLS = 5000

# From dark to light and back, so that neighbours differ in grey too.
MEMORY_PARTS = {
    "weights_bytes": Cause("Weights", "#08306B"),
    "gradients_bytes": Cause("Gradients", "#4292C6"),
    "optimizer_bytes": Cause("Optimizer state", "#5B4B8A"),
    "activations_bytes": Cause("Activations", "#C6DBEF"),
    "kv_cache_bytes": Cause("KV cache", "#A99BD1"),
    "buffers_bytes": Cause("Buffers", "#5F7185"),
}


def waterfall_chart(result: Fields) -> Chart:
    has_rate = "step.mfu" in result
    whole = result["step.tflops_per_gpu"] / share_in_step(result) if has_rate else result["step.time_s"]
    bars = [(Cause(peak_name(result) if has_rate else "Step", INK), 0.0, 1.0, "")]
    level = 1.0
    for cause, share in losses_from_peak(result).items():
        level -= share
        if share <= -0.0005:
            bars.append((Cause(f"Kernels above {peak_name(result)}", cause.colour), level, share, "+"))
        elif share >= 0.0005:
            bars.append((cause, level, share, "−"))
    bars.append((Cause("Useful work", USEFUL), 0.0, useful_share(result), ""))

    axes = new_axes("From peak to useful work", "TFLOP/s per GPU" if has_rate else "Time per step (s)",
                    height=height_for(len(bars)))
    for row, (cause, left, share, sign) in enumerate(bars):
        size = sign + number(abs(share) * whole)
        describe_bars(axes.barh(row, share * whole, left=left * whole, color=cause.colour, height=0.7),
                      [f"{cause.name}: {size} {'TFLOP/s' if has_rate else 's'} ({abs(share):.1%})"])
        write_beside(axes, max(left, left + share) * whole, row, f"{size} ({abs(share):.1%})")
    label_rows(axes, [bar[0].name for bar in bars])
    axes.set_xlim(0, 1.2 * whole * max(max(left, left + share) for _, left, share, _ in bars))
    rates = " Losses in the step count at the kernels' rate, and those of the run at the step's."
    if narrow_precision(result):
        rates += (" Kernels that stay in 16 bits count as below the peak. The MFU, "
                  f"{result['step.mfu']:.1%}, is still a share of the 16-bit peak.")
    return Chart("waterfall", "Means over all GPUs. Traffic counts only where no compute hides it."
                 + (rates if has_rate else ""), axes.figure)


def request_chart(result: Fields) -> Chart:
    first, total = result["inference.ttft_s"], result["inference.total_s"]
    axes = new_axes("The time of a request", "Time (s)", height=height_for(3))
    rows = ["To the first token", "Decoding the rest", "Both, by cause"]
    for row, (start, stop) in enumerate([(0, first), (first, total)]):
        describe_bars(axes.barh(row, stop - start, 0.6, start, color=NEUTRAL),
                      [f"{rows[row]}: {duration(stop - start)}"])
        write_beside(axes, stop, row, duration(stop - start))
    left = 0.0
    for cause, seconds in request_seconds(result).items():
        if seconds >= 0.001 * total:
            describe_bars(axes.barh(2, seconds, 0.6, left, color=cause.colour, label=cause.name),
                          [f"{cause.name}: {duration(seconds)} ({seconds / total:.1%})"])
            left += seconds
    write_beside(axes, total, 2, duration(total))
    label_rows(axes, rows)
    axes.set_xlim(0, 1.17 * total)
    side_legend(axes)
    return Chart("inference", f"Decoding takes {duration(result['inference.time_per_token_s'])} a token.",
                 axes.figure)


def describe_calls(axes: Axes, calls: pandas.DataFrame) -> None:
    """Each pass, or each stage if the passes are too many to point at."""
    if len(calls) <= MOST_DESCRIBED_CALLS:
        for call in calls.itertuples():
            describe_box(axes, (call.start_s, call.end_s), (call.stage - 0.4, call.stage + 0.4),
                         f"Stage {call.stage}, {shortened(str(call.name), 80)}\n"
                         f"{duration(call.end_s - call.start_s)}, from {duration(call.start_s)}")
        return
    for stage, own in calls.groupby("stage"):
        describe_box(axes, (0, calls["end_s"].max()), (stage - 0.4, stage + 0.4),
                     f"Stage {stage}: {len(own):,} passes in "
                     f"{duration((own['end_s'] - own['start_s']).sum())}")


def pipeline_chart(calls: pandas.DataFrame) -> Chart:
    stages = sorted(calls["stage"].unique())
    axes = new_axes("The pipeline in one step", "Time (s)", "Pipeline stage",
                    min(height_for(len(stages)), 5.5))
    end = calls["end_s"].max()
    axes.barh(stages, end, height=0.8, color=BETWEEN_PASSES.colour)
    kinds = calls["name"].map(lambda name: PAIRED_PASSES if " with backward " in str(name)
                              else PASSES.get(str(name).split(" ")[0], OTHER_PASS))
    handles = []
    for kind in [*PASSES.values(), PAIRED_PASSES, OTHER_PASS]:
        chosen = calls[kinds == kind]
        boxes = [[(start, stage - 0.4), (stop, stage - 0.4), (stop, stage + 0.4), (start, stage + 0.4)]
                 for stage, start, stop in zip(chosen["stage"], chosen["start_s"], chosen["end_s"])]
        if boxes:
            # Outlines tell passes apart only while they are wide, and thousands of shapes make an SVG slow.
            axes.add_collection(PolyCollection(boxes, facecolors=kind.colour, edgecolors="white",
                                               linewidths=0.5 if len(calls) < 100 * len(stages) else 0,
                                               rasterized=len(calls) > 2000))
            handles.append(Patch(color=kind.colour, label=kind.name))
    describe_calls(axes, calls)
    axes.set(xlim=(0, end), ylim=(stages[-1] + 0.6, stages[0] - 0.6))
    axes.set_yticks([stages[index] for index in thinned(len(stages), 16)])
    side_legend(axes, handles=[*handles, Patch(color=BETWEEN_PASSES.colour, label=BETWEEN_PASSES.name)])
    return Chart("pipeline", "One GPU of each stage. A pass includes the traffic inside it.", axes.figure)


def network_chart(result: Fields) -> Chart:
    tiers = result["network.tiers"]
    axes = new_axes("Use of each network tier", "Share of link capacity (%)",
                    height=height_for(2 * len(tiers)))
    for offset, key, label, colour in ((-0.19, "mean_use", "Mean over the step", NEUTRAL),
                                       (0.19, "peak_use", "Peak", PALE)):
        uses = [100 * tier[key] for tier in tiers]
        bars = axes.barh([row + offset for row in range(len(tiers))], uses, 0.38, color=colour, label=label)
        axes.bar_label(bars, [f"{use:.1f}%" for use in uses], padding=4, fontsize=9)
        describe_bars(bars, [f"{shortened(tier['name'])}\n{label}: {tier[key]:.1%}" for tier in tiers])
    label_rows(axes, [f"{shortened(tier['name'])}\n{tier['links']:,} links" for tier in tiers])
    axes.set(xlim=(0, 113), xticks=range(0, 101, 20))
    side_legend(axes)
    return Chart("network", "The mean is over the tier's links and the whole step; the peak is that of its "
                            "busiest link at any moment.", axes.figure)


def memory_chart(result: Fields) -> Chart:
    stages = pandas.DataFrame(result["memory.stages"]).set_index("stage")
    axes = new_axes("Memory by pipeline stage", "Pipeline stage", "Memory per GPU (GB)", 3.6)
    bottom = pandas.Series(0.0, stages.index)
    for key, part in MEMORY_PARTS.items():
        if stages[key].any():
            axes.bar(stages.index, stages[key] / 1e9, bottom=bottom, color=part.colour, label=part.name)
            bottom = bottom + stages[key] / 1e9
    # Results of release 0.1 have no reserved memory.
    if "reserved_bytes" in stages:
        axes.bar(stages.index, stages["reserved_bytes"] / 1e9 - bottom, bottom=bottom, color="#E4E4E4",
                 label="Allocator and driver")
        bottom = stages["reserved_bytes"] / 1e9
    for bars in axes.containers:
        describe_bars(bars, [f"Stage {stage}\n{bars.get_label()}: {number(bar.get_height())} GB"
                             for stage, bar in zip(stages.index, bars)])
    if len(stages) <= 16:
        axes.bar_label(axes.containers[-1], [number(total) for total in bottom], padding=2, fontsize=8,
                       bbox={"color": "white", "pad": 0})
    capacity = result["memory.capacity_bytes"] / 1e9
    line = axes.axhline(capacity, color=INK, linestyle="--", label=f"Capacity, {number(capacity)} GB")
    margin = max(0.7, (5 - len(stages)) / 2)
    axes.set(xlim=(-margin, len(stages) - 1 + margin), xticks=thinned(len(stages), 16),
             ylim=(0, 1.08 * max(capacity, bottom.max())))
    axes.grid(axis="y")
    side_legend(axes, handles=[line, *reversed(axes.containers)])
    return Chart("memory", "What one GPU of each stage holds at its fullest moment.", axes.figure)
