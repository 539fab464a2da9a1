"""One metric over a sweep: lines where values have an order, bars where they have none, and heat maps."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .grid import Axis, Grid, Point
from .grid_view import Panel, View, view_of
from .hover import describe_bars, describe_box, describe_points
from .metrics import Metric, number, shortened
from .results import fits
from .style import (INK, MARKERS, Chart, bottom_legend, height_for, label_rows, new_panels, plain_ticks,
                    series_colours, side_label, side_legend, thinned)

MOST_BARS = 48
# Fewer lines than this are easy to tell apart, and a heat map would only repeat them.
FEWEST_HEAT_MAP_ROWS = 5


def panels_for(view: View, height: float, x_label: str, y_label: str, **sharing: bool) -> list[Axes]:
    """`height` is that of a figure with one row of panels."""
    panels = new_panels(view.title, len(view.panels), height, **sharing)
    for axes, panel in zip(panels, view.panels):
        axes.set_title("\n".join(shortened(line, int(letters_across(axes) * 1.3))
                                 for line in panel.title.split("\n")))
        axes.set_ylabel(side_label(y_label, height) if axes.get_subplotspec().is_first_col() else "")
        axes.set_xlabel(x_label)
    return panels


def add_legend(view: View, panels: list[Axes], handles: list[Any]) -> None:
    title = shortened(view.second.name, 28) if view.second else ""
    if handles and len(panels) == 1:
        side_legend(panels[0], handles=handles, title=title)
    elif handles:
        bottom_legend(panels[0].figure, handles, title)


def letters_across(axes: Axes) -> float:
    """About how many letters of a tick's label fit side by side."""
    return float(64 / axes.get_gridspec().ncols)


def label_steps(axes: Axes, axis: Axis, positions: list[float]) -> None:
    """Labels the x axis with the swept values. Of a scale, those that would touch are left out."""
    share = (axes.transScale + axes.transLimits).transform
    ticks: dict[float, str] = {}
    free_from = -math.inf
    for position, label in sorted(zip(positions, axis.labels)):
        middle = share((position, 1))[0] * letters_across(axes)
        if middle - len(label) / 2 >= free_from:
            ticks[position] = label
            free_from = middle + len(label) / 2 + 1
    if len(ticks) < len(axis) <= letters_across(axes) / 3:
        axes.set_xticks(positions, axis.labels, rotation=40, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(list(ticks), list(ticks.values()))
    axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)


def is_spread_by_ratio(positions: list[float]) -> bool:
    ordered = sorted(positions)
    if ordered[0] <= 0 or len(ordered) < 3:
        return False
    middle = (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
    return middle < (math.sqrt(ordered[0] * ordered[-1]) + (ordered[0] + ordered[-1]) / 2) / 2


def draw_lines(axes: Axes, view: View, panel: Panel, positions: list[float]) -> list[Line2D]:
    shown = thinned(len(panel.series), len(MARKERS))
    handles = []
    for index, colour, marker in zip(shown, series_colours(len(shown), view.has_ordered_series), MARKERS):
        line = sorted(zip(positions, panel.series[index]), key=lambda pair: pair[0])
        handles += axes.plot([x for x, _ in line], [view.metric.of(point.result) for _, point in line],
                             color=colour, marker=marker, markersize=5.5, label=view.series_labels[index],
                             linestyle="-" if view.main.is_ordered else "")
        describe_points(axes, handles[-1].get_xdata(), handles[-1].get_ydata(),
                        [point.text(view.metric) for _, point in line])
        for x, point in line:
            if not fits(point.result):
                axes.plot(x, view.metric.of(point.result), marker, color=colour, markerfacecolor="white")
    if is_spread_by_ratio(positions):
        axes.set_xscale("log")
    axes.update_datalim([(position, 0) for position in positions], updatey=False)
    axes.autoscale_view()
    return handles


def lines_chart(view: View) -> Chart:
    panels = panels_for(view, 4.0 if len(view.panels) == 1 else 3.4, view.main.name, view.metric.label,
                        sharey=True)
    positions = view.main.positions or [float(step) for step in range(len(view.main))]
    for axes, panel in zip(panels, view.panels):
        handles = draw_lines(axes, view, panel, positions)
        label_steps(axes, view.main, positions)
        plain_ticks(axes.yaxis)
        axes.grid()
    low, high = panels[0].get_ylim()
    if 0 < low < high / 2:
        panels[0].set_ylim(bottom=0)
    handles = handles if view.second else []
    if not all(fits(point.result) for point in view.points):
        handles.append(Line2D([], [], color=INK, marker="o", mfc="white", linestyle="", label="Does not fit"))
    add_legend(view, panels, handles)
    return Chart(view.file_name("lines"), f"{view.metric.direction}{view.note}", panels[0].figure)


def draw_bars(axes: Axes, rows: list[float], points: list[Point], metric: Metric, height: float,
              colour: object) -> None:
    def label(point: Point) -> str:
        if metric.field in point.result:
            return number(metric.of(point.result))
        return "not known" if point.is_ok else "no result"

    values = [metric.of(point.result) if metric.field in point.result else 0 for point in points]
    bars = axes.barh(rows, values, height, color=colour, edgecolor="white", linewidth=0,
                     hatch=["" if fits(point.result) else "////" for point in points])
    axes.bar_label(bars, [label(point) for point in points], padding=3, fontsize=9)
    describe_bars(bars, [point.text(metric) for point in points])
    axes.margins(x=0.14 * axes.get_gridspec().ncols)
    axes.locator_params(axis="x", nbins=9 // axes.get_gridspec().ncols)
    plain_ticks(axes.xaxis)


def hatch_note(points: list[Point]) -> str:
    return "" if all(fits(point.result) for point in points) else " Hatched ones do not fit in memory."


def bars_chart(view: View) -> Chart:
    count = len(view.series_labels)
    colours = series_colours(count, view.has_ordered_series)
    height = height_for(len(view.main) * max(1, 0.7 * count))
    panels = panels_for(view, height, view.metric.label, view.main.name, sharey=True)
    for axes, panel in zip(panels, view.panels):
        for index, (points, colour) in enumerate(zip(panel.series, colours)):
            rows = [row + 0.8 * ((index + 0.5) / count - 0.5) for row in range(len(points))]
            draw_bars(axes, rows, points, view.metric, 0.8 / count, colour)
        label_rows(axes, view.main.labels)
    if view.second:
        add_legend(view, panels, [Patch(color=colour, label=label)
                                  for label, colour in zip(view.series_labels, colours)])
    scales = " Each panel has its own scale." if len(panels) > 1 else ""
    return Chart(view.file_name("bars"), view.metric.direction + view.note + scales + hatch_note(view.points),
                 panels[0].figure)


def draw_cells(axes: Axes, view: View, panel: Panel, scale: Normalize) -> Any:
    values = [[view.metric.of(point.result) for point in points] for points in panel.series]
    shades = "cividis" if view.metric.higher_is_better else "cividis_r"
    mesh = axes.imshow(values, cmap=shades, norm=scale, aspect="auto", origin="lower", interpolation="none")
    has_room = len(view.main) <= letters_across(axes) / 5 and len(panel.series) <= 20
    for row, points in enumerate(panel.series):
        for column, point in enumerate(points):
            value = values[row][column]
            describe_box(axes, (column - 0.5, column + 0.5), (row - 0.5, row + 0.5), point.text(view.metric))
            if not fits(point.result):
                axes.bar(column, 1, 1, row - 0.5, fill=False, hatch="//", edgecolor="#999999", linewidth=0)
            if has_room:
                is_dark = not math.isnan(value) and sum(mesh.to_rgba(value)[:2]) < 1
                axes.text(column, row, "none" if math.isnan(value) else number(value), ha="center",
                          va="center", fontsize=9, color="white" if is_dark else "black")
    axes.set(xlim=(-0.5, len(view.main) - 0.5), ylim=(-0.5, len(panel.series) - 0.5))
    return mesh


def heat_map_chart(view: View, second: Axis) -> Chart:
    panels = panels_for(view, min(2.0 + 0.36 * len(second), 6.0), view.main.name, second.name, sharey=True)
    known = [view.metric.of(point.result) for point in view.points if view.metric.field in point.result]
    scale = (LogNorm if 0 < 20 * min(known) < max(known) else Normalize)(min(known), max(known))
    rows = thinned(len(second), 20)
    for axes, panel in zip(panels, view.panels):
        mesh = draw_cells(axes, view, panel, scale)
        label_steps(axes, view.main, [float(step) for step in range(len(view.main))])
        axes.set_yticks(rows, [view.series_labels[row] for row in rows])
    figure = panels[0].figure
    bar = figure.colorbar(mesh, ax=panels, pad=0.02, aspect=30,
                          label=side_label(view.metric.label, figure.get_figheight()))
    plain_ticks(bar.ax.yaxis)
    caption = "Lighter is better." + view.note + hatch_note(view.points)
    return Chart(view.file_name("heat-map"), caption, figure)


def metric_charts(grid: Grid, metric: Metric) -> list[Chart]:
    view = view_of(grid, metric)
    if not view.main.is_scale and len(view.main) * len(view.series_labels) <= MOST_BARS:
        return [bars_chart(view)]
    if view.second and len(view.second) >= FEWEST_HEAT_MAP_ROWS:
        return [lines_chart(view), heat_map_chart(view, view.second)]
    return [lines_chart(view)]
