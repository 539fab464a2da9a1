"""The report of a profile: each rank's time, and the measured step beside the simulated one."""

from pathlib import Path
from typing import Any

from .hover import describe_bars
from .metrics import duration
from .report import Page
from .results import read_json
from .style import (IDLE, INK, NEUTRAL, PALE, USEFUL, Chart, height_for, label_rows, new_axes, side_legend,
                    thinned, write_beside)
from .tables import Table

PARTS = {"matmuls": "Matrix multiplies", "attention": "Attention", "other_kernels": "Other kernels",
         "exposed_communication": "Exposed communication", "idle": "Idle, or copying"}


def comparison_chart(comparison: dict[str, Any]) -> Chart:
    axes = new_axes("Measured and simulated step", "Time in one step (ms)", height=height_for(2 * len(PARTS)))
    for shift, side, colour in ((-0.2, "measured", NEUTRAL), (0.2, "simulated", PALE)):
        times = [comparison[side][f"{part}_s"] for part in PARTS]
        rows = [row + shift for row in range(len(PARTS))]
        bars = axes.barh(rows, [1000 * time for time in times], height=0.38, color=colour,
                         label=f"{side.capitalize()}, {duration(comparison[side]['step_s'])}")
        describe_bars(bars, [f"{part}, {side}: {duration(time)}"
                             for part, time in zip(PARTS.values(), times)])
        for row, time in zip(rows, times):
            write_beside(axes, 1000 * time, row, duration(time))
    label_rows(axes, list(PARTS.values()))
    axes.get_yticklabels()[list(PARTS).index(comparison["largest_difference"])].set_fontweight("bold")
    axes.margins(x=0.15)
    side_legend(axes)
    return Chart("comparison", "Means over the ranks. The part in bold differs most.", axes.figure)


def ranks_chart(ranks: list[dict[str, Any]], straggler: int | None) -> Chart:
    axes = new_axes("Time on each rank", "Time in the whole trace (ms)", "Rank",
                    height_for(min(len(ranks), 24)))
    compute = [1000 * rank["compute_s"] for rank in ranks]
    exposed = [1000 * rank["exposed_communication_s"] for rank in ranks]
    busy = [own + shared for own, shared in zip(compute, exposed)]
    idle = [max(0.0, 1000 * rank["span_s"] - time) for rank, time in zip(ranks, busy)]
    rows = range(len(ranks))
    axes.barh(rows, compute, color=USEFUL, label="Compute")
    axes.barh(rows, exposed, left=compute, color=NEUTRAL, label=PARTS["exposed_communication"])
    axes.barh(rows, idle, left=busy, color=IDLE, label=PARTS["idle"])
    for bars in axes.containers:
        describe_bars(bars, [f"Rank {rank['rank']}\n{bars.get_label()}: {duration(bar.get_width() / 1000)}"
                             for rank, bar in zip(ranks, bars)])
    for row, rank in enumerate(ranks):
        if rank["rank"] == straggler:
            axes.plot(busy[row] + idle[row], row, "<", color=INK, label="The others wait for it")
    shown = thinned(len(ranks), 24)
    axes.set_yticks(list(shown), [str(ranks[row]["rank"]) for row in shown])
    axes.set_ylim(len(ranks) - 0.4, -0.6)
    axes.grid(axis="x")
    side_legend(axes)
    return Chart("ranks", "From each rank's first kernel to its last. A rank that comes late to collectives "
                          "spends the least time in them.", axes.figure)


def profile_page(folder: Path) -> Page:
    profile = read_json(folder / "profiled.json")
    ranks, straggler = profile["ranks"], profile.get("straggler")
    charts = [ranks_chart(ranks, straggler)]
    step = sum(rank["step_s"] for rank in ranks) / len(ranks)
    answer = f"A step takes {duration(step)}."
    if comparison := profile.get("comparison"):
        charts.insert(0, comparison_chart(comparison))
        answer = (f"The simulated step is {abs(comparison['error']):.1%} "
                  f"{'shorter' if comparison['error'] < 0 else 'longer'} than the measured one. "
                  f"The largest difference: {PARTS[comparison['largest_difference']].lower()}.")
    if straggler is not None:
        answer += f" The others wait most for rank {straggler}."
    times = ["step_s", "compute_s", "communication_s", "exposed_communication_s"]
    table = Table("Ranks",
                  ["Rank", "Steps", "Mean step", "Compute", "Communication", "Exposed", "Collectives"],
                  [[str(rank["rank"]), str(rank["steps"]), *(duration(rank[time]) for time in times),
                    f"{rank['collectives']:,}"] for rank in ranks])
    facts = {"Ranks": f"{len(ranks):,} of {profile['world_size']:,}", "GPU": profile["gpu"] or "not recorded"}
    return Page(title="A profiled run", answer=answer, warnings=profile["warnings"], charts=charts,
                facts=facts, tables=[table])
