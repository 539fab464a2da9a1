"""Figures that set whole results side by side: scaling, step times by cause, cost, and inference."""

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from .grid import Point
from .grid_charts import draw_bars, hatch_note
from .hover import describe_bars, describe_points
from .losses import INTERRUPTIONS, SLOW_KERNELS, STEP_CAUSES, Cause, step_seconds, step_shares
from .metrics import Metric, duration, number
from .results import Fields, fits
from .style import (IDLE, INK, MARKERS, NEUTRAL, USEFUL, Chart, height_for, label_rows, new_axes, new_panels,
                    plain_ticks, side_label, side_legend, thinned, wrapped, write_beside)


def patches(causes: list[Cause]) -> list[Patch]:
    return [Patch(color=cause.colour, label=cause.name) for cause in causes]


def gpu_seconds_per_token(result: Fields, gpus: int) -> dict[Cause, float]:
    in_steps = gpus / result["step.tokens_per_s"]
    parts = {cause: share * in_steps for cause, share in step_shares(result).items()}
    parts = {SLOW_KERNELS: parts.pop(STEP_CAUSES["compute"]), **parts}
    parts[INTERRUPTIONS] = in_steps / result.get("run.goodput", 1) - in_steps
    return parts


def scaling_shares(result: Fields, gpus: int, base: dict[Cause, float]) -> tuple[float, dict[Cause, float]]:
    """The efficiency against the smallest job, and by how much each cause has grown. They sum to 1."""
    parts = gpu_seconds_per_token(result, gpus)
    total = sum(parts.values())
    return sum(base.values()) / total, {cause: (parts[cause] - base[cause]) / total for cause in parts}


def stack_losses(axes: Axes, column: int, gpus: int, efficiency: float, losses: dict[Cause, float]) -> None:
    top, bottom = efficiency, 0.0
    for cause, share in losses.items():
        bars = axes.bar(column, 100 * share, 0.7, 100 * (top if share > 0 else bottom), color=cause.colour)
        describe_bars(bars, [f"{gpus:,} GPUs\n{cause.name}: {share:.1%}"])
        top, bottom = top + max(share, 0), bottom + min(share, 0)


def scaling_chart(jobs: list[tuple[int, Fields]], note: str) -> Chart:
    """`jobs` are the GPUs and the result of each, smallest first."""
    kept = Cause("Efficiency", USEFUL)
    base = gpu_seconds_per_token(jobs[0][1], jobs[0][0])
    jobs = [jobs[index] for index in thinned(len(jobs), 9)]
    axes = new_axes("Scaling efficiency, and what takes the rest", "GPUs",
                    f"Speed per GPU (% of that on {jobs[0][0]:,})")
    seen: set[Cause] = set()
    for column, (gpus, result) in enumerate(jobs):
        efficiency, losses = scaling_shares(result, gpus, base)
        losses = {cause: share for cause, share in losses.items() if abs(share) >= 0.001}
        seen.update(losses)
        bars = axes.bar(column, 100 * efficiency, 0.7, color=kept.colour, edgecolor="white", linewidth=0,
                        hatch="" if fits(result) else "////")
        describe_bars(bars, [f"{gpus:,} GPUs\n{kept.name}: {efficiency:.1%}"])
        axes.annotate(f"{efficiency:.0%}", (column, 100 * efficiency), xytext=(0, -14), ha="center",
                      textcoords="offset points", fontweight="bold", color="white",
                      bbox={"color": kept.colour, "pad": 1})
        stack_losses(axes, column, gpus, efficiency, losses)
    axes.set_xticks(range(len(jobs)), [f"{gpus:,}" for gpus, _ in jobs])
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.grid(axis="y")
    side_legend(axes, handles=patches([cause for cause in reversed(base) if cause in seen] + [kept]))
    hatched = "" if all(fits(result) for _, result in jobs) else " Hatched plans do not fit in memory."
    return Chart("scaling", "Each colour is GPU time per token that the smallest job does not spend; a "
                            f"saving hangs below zero.{note}{hatched}", axes.figure)


def breakdown_chart(title: str, names: str, points: list[Point]) -> Chart:
    """`names` says what the points' labels list."""
    return steps_chart(title, names, [point.label for point in points], [point.result for point in points])


def steps_chart(title: str, names: str, labels: list[str], results: list[Fields]) -> Chart:
    axes = new_axes(title, "Step time (s)", names, max(height_for(len(results)), 3.0))
    seconds = [step_seconds(result) for result in results]
    causes = [cause for cause in STEP_CAUSES.values()
              if any(parts[cause] >= 0.001 * sum(parts.values()) for parts in seconds)]
    for row, (label, result, parts) in enumerate(zip(labels, results, seconds)):
        left = 0.0
        for cause in causes:
            describe_bars(axes.barh(row, parts[cause], 0.7, left, color=cause.colour),
                          [f"{label}\n{cause.name}: {duration(parts[cause])}"])
            left += parts[cause]
        write_beside(axes, left, row, number(result["step.time_s"]))
    label_rows(axes, labels)
    axes.set_xlim(0, 1.14 * max(result["step.time_s"] for result in results))
    side_legend(axes, handles=patches(causes))
    return Chart("breakdown", "Means over all GPUs. Traffic counts only where no compute hides it.",
                 axes.figure)


def frontier(points: list[Point], time: Metric, cost: Metric) -> list[Point]:
    """The points that no other beats in both, quickest first."""
    found: list[Point] = []
    for point in sorted(points, key=lambda point: (time.of(point.result), cost.of(point.result))):
        if not found or cost.of(point.result) < cost.of(found[-1].result):
            found.append(point)
    return found


def time_and_cost_chart(names: str, points: list[Point], time: Metric, cost: Metric) -> Chart:
    def places(chosen: list[Point]) -> tuple[list[float], list[float]]:
        return [time.of(point.result) for point in chosen], [cost.of(point.result) for point in chosen]

    axes = new_axes("Time against cost", time.label, cost.label)
    best = frontier(points, time, cost)
    axes.plot(*places(best), color=NEUTRAL, linewidth=1, marker=".")
    for index, marker in zip(thinned(len(best), len(MARKERS)), MARKERS):
        point = best[index]
        axes.plot(*places([point]), marker, color=NEUTRAL, markersize=7, label=wrapped(point.label))
    if len(best) < len(points):
        axes.plot(*places(points), ".", color=IDLE, markersize=8, zorder=1, label="Slower and dearer")
    describe_points(axes, *places(points), [point.text(time, cost) for point in points])
    plain_ticks(axes.xaxis)
    plain_ticks(axes.yaxis)
    axes.grid()
    side_legend(axes, title=wrapped(names))
    return Chart("time-and-cost", "Of the choices that fit in memory, the blue ones are beaten by no other "
                                  "in both time and cost.", axes.figure)


def inference_chart(names: str, points: list[Point], metrics: list[Metric]) -> Chart:
    height = height_for(len(points))
    panels = new_panels("Inference", len(metrics), height, sharey=True)
    for axes, metric in zip(panels, metrics):
        draw_bars(axes, [float(row) for row in range(len(points))], points, metric, 0.7, NEUTRAL)
        axes.set_xlabel(metric.label)
        axes.set_ylabel(side_label(names, height) if axes.get_subplotspec().is_first_col() else "")
        label_rows(axes, [point.label for point in points])
    return Chart("inference", "Output counts all GPUs, and the time of the prefill too." + hatch_note(points),
                 panels[0].figure)
