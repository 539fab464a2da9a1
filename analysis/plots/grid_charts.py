"""One metric over one or two axes of a sweep: lines where values have an order, bars, and heat maps."""

import math
import re
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from grid import Axis, Grid, Point
from metrics import Metric, number, shortened
from results import fits
from style import (INK, MARKERS, Chart, height_for, label_rows, new_axes, plain_ticks, series_colours,
                   side_legend, thinned)

TOO_LARGE = "Does not fit in memory"


@dataclass
class Slice:
    """The points along one or two axes, with any others held where the metric is best."""

    metric: Metric
    main: Axis
    series_name: str
    # For each step of the second axis, its label and its points along the main one.
    series: list[tuple[str, list[Point]]]
    note: str

    @property
    def title(self) -> str:
        return shortened(f"{self.metric.name} by {self.main.name}"
                         + (f" and {self.series_name}" if self.series_name else ""), 80)

    def file_name(self, kind: str) -> str:
        return f"{kind}-" + re.sub(r"[^a-z0-9_]+", "-", self.metric.field.lower())


def slice_of(grid: Grid, metric: Metric) -> Slice:
    by_length = sorted(range(len(grid.axes)), key=lambda axis: -len(grid.axes[axis]))
    free = sorted(by_length[:2], key=lambda axis: not grid.axes[axis].is_ordered)
    best = grid.ranked(metric)[0]
    points = grid.through(best, free)
    note = f" At {grid.where(best, by_length[2:])}, where the best point lies." if by_length[2:] else ""
    if len(free) == 1:
        return Slice(metric, grid.axes[free[0]], "", [("", points)], note)
    second = grid.axes[free[1]]
    series = [(label, [point for point in points if point.steps[free[1]] == step])
              for step, label in enumerate(second.labels)]
    return Slice(metric, grid.axes[free[0]], second.name, series, note)


def label_steps(axes: Axes, axis: Axis, positions: list[float]) -> None:
    """Labels the x axis with the swept values, leaving out those that would touch."""
    labels = axis.labels
    width_in_letters = 62
    share = (axes.transScale + axes.transLimits).transform
    ticks: dict[float, str] = {}
    free_from = -math.inf
    for position, label in sorted(zip(positions, labels)):
        middle = share((position, 1))[0] * width_in_letters
        if middle - len(label) / 2 >= free_from:
            ticks[position] = label
            free_from = middle + len(label) / 2 + 1
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.minorticks_off()


def is_spread_by_ratio(positions: list[float]) -> bool:
    ordered = sorted(positions)
    if ordered[0] <= 0 or len(ordered) < 3:
        return False
    middle = (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
    return middle < (math.sqrt(ordered[0] * ordered[-1]) + (ordered[0] + ordered[-1]) / 2) / 2


def lines_chart(view: Slice) -> Chart:
    axes = new_axes(view.title, view.main.name, view.metric.label)
    positions = view.main.positions or [float(step) for step in range(len(view.main))]
    shown = [view.series[index] for index in thinned(len(view.series), len(MARKERS))]
    handles = []
    all_fit = True
    for (label, points), colour, marker in zip(shown, series_colours(len(shown)), MARKERS):
        line = sorted(zip(positions, points), key=lambda pair: pair[0])
        handles += axes.plot([x for x, _ in line], [view.metric.of(point.result) for _, point in line],
                             color=colour, marker=marker, markersize=5.5, label=label)
        for x, point in line:
            if not fits(point.result):
                axes.plot(x, view.metric.of(point.result), marker, color=colour, markerfacecolor="white")
                all_fit = False
    if is_spread_by_ratio(positions):
        axes.set_xscale("log")
    axes.update_datalim([(position, 0) for position in positions], updatey=False)
    axes.autoscale_view()
    low, high = axes.get_ylim()
    if 0 < low < high / 2:
        axes.set_ylim(bottom=0)
    label_steps(axes, view.main, positions)
    plain_ticks(axes.yaxis)
    axes.grid()
    handles = handles if view.series_name else []
    if not all_fit:
        handles.append(Line2D([], [], color=INK, marker="o", mfc="white", linestyle="", label=TOO_LARGE))
    if handles:
        side_legend(axes, handles=handles, title=shortened(view.series_name, 28))
    return Chart(view.file_name("lines"), f"{view.title}.{view.note}", axes.figure)


def bars_chart(view: Slice) -> Chart:
    count = len(view.series)
    axes = new_axes(view.title, view.metric.label, view.main.name, height_for(len(view.main) * count))
    handles = []
    for index, ((label, points), colour) in enumerate(zip(view.series, series_colours(count))):
        rows = [row + 0.8 * ((index + 0.5) / count - 0.5) for row in range(len(points))]
        draw_bars(axes, rows, points, view.metric, 0.8 / count, colour)
        handles.append(Patch(color=colour, label=label))
    label_rows(axes, view.main.labels)
    if view.series_name:
        side_legend(axes, handles=handles, title=shortened(view.series_name, 28))
    return Chart(view.file_name("bars"), f"{view.title}.{view.note}{hatch_note(view)}", axes.figure)


def draw_bars(axes: Axes, rows: list[float], points: list[Point], metric: Metric, height: float,
              colour: object) -> None:
    known = [metric.field in point.result for point in points]
    values = [metric.of(point.result) if has else 0 for point, has in zip(points, known)]
    bars = axes.barh(rows, values, height, color=colour, edgecolor="white", linewidth=0,
                     hatch=["" if fits(point.result) else "////" for point in points])
    axes.bar_label(bars, [number(value) if has else "no result" for value, has in zip(values, known)],
                   padding=4, fontsize=9)
    axes.margins(x=0.22)
    plain_ticks(axes.xaxis)


def hatch_note(view: Slice) -> str:
    all_fit = all(fits(point.result) for _, points in view.series for point in points)
    return "" if all_fit else " Hatched plans do not fit in memory."


def heat_map_chart(view: Slice) -> Chart:
    axes = new_axes(view.title, view.main.name, view.series_name, min(2.0 + 0.42 * len(view.series), 6.0))
    values = [[view.metric.of(point.result) for point in points] for _, points in view.series]
    shades = "cividis" if view.metric.higher_is_better else "cividis_r"
    mesh = axes.imshow(values, cmap=shades, aspect="auto", origin="lower", interpolation="none")
    plain_ticks(axes.figure.colorbar(mesh, label=view.metric.label).ax.yaxis)
    has_room = len(view.main) <= 12 and len(view.series) <= 20
    for row, (_, points) in enumerate(view.series):
        for column, point in enumerate(points):
            value = values[row][column]
            if not fits(point.result):
                axes.bar(column, 1, 1, row - 0.5, fill=False, hatch="//", edgecolor="#999999", linewidth=0)
            if has_room:
                is_dark = not math.isnan(value) and sum(mesh.to_rgba(value)[:2]) < 1
                axes.text(column, row, "none" if math.isnan(value) else number(value), ha="center",
                          va="center", fontsize=9, color="white" if is_dark else "black")
    axes.set(xlim=(-0.5, len(view.main) - 0.5), ylim=(-0.5, len(view.series) - 0.5))
    label_steps(axes, view.main, [float(step) for step in range(len(view.main))])
    rows = thinned(len(view.series), 20)
    axes.set_yticks(rows, [view.series[row][0] for row in rows])
    return Chart(view.file_name("heat-map"), f"{view.title}; lighter is better.{view.note}{hatch_note(view)}",
                 axes.figure)


def metric_charts(grid: Grid, metric: Metric) -> list[Chart]:
    most_bars = 40
    view = slice_of(grid, metric)
    has_few = len(view.main) * len(view.series) <= most_bars
    charts = [bars_chart(view) if has_few and not view.main.is_ordered else lines_chart(view)]
    return charts + [heat_map_chart(view)] if view.series_name else charts
