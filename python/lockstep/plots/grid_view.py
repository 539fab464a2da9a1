"""Lays the axes of a sweep out for a figure: one along the figure, one as series, and the rest as panels."""

import itertools
import math
import re
from dataclasses import dataclass
from typing import Optional

from .grid import Axis, Grid, Point
from .metrics import Metric, in_sentence, shortened

MOST_PANELS = 9
MOST_COLOURS = 6


@dataclass
class Panel:
    title: str
    # For each step of the second axis, the points along the main one.
    series: list[list[Point]]


@dataclass
class View:
    metric: Metric
    main: Axis
    second: Optional[Axis]
    panels: list[Panel]
    # Says where the axes that found no place are held.
    note: str

    @property
    def title(self) -> str:
        names = [in_sentence(axis.name) for axis in (self.main, self.second) if axis]
        return shortened(f"{self.metric.name} by {' and '.join(names)}", 75)

    @property
    def series_labels(self) -> list[str]:
        return self.second.labels if self.second else [""]

    @property
    def has_ordered_series(self) -> bool:
        return self.second is not None and self.second.is_ordered

    @property
    def points(self) -> list[Point]:
        return [point for panel in self.panels for points in panel.series for point in points]

    def file_name(self, kind: str) -> str:
        return f"{kind}-" + re.sub(r"[^a-z0-9_]+", "-", self.metric.field.lower())


def main_and_second(axes: list[Axis]) -> list[int]:
    """Lines run along the longest scale. Bars keep the sweep's order, with the last axis as their colours;
    different jobs get a panel each."""
    by_length = sorted(range(len(axes)), key=lambda axis: (not axes[axis].is_scale, -len(axes[axis])))
    if axes[by_length[0]].is_scale:
        return by_length[:2]
    compared = [index for index, axis in enumerate(axes)
                if not axis.changes_the_job or len(axis) > MOST_PANELS]
    last = (compared or list(range(len(axes))))[-2:]
    has_too_many_colours = len(axes[last[-1]]) > max(MOST_COLOURS, len(axes[last[0]]))
    return last[::-1] if has_too_many_colours else last


def view_of(grid: Grid, metric: Metric) -> View:
    main, *second = main_and_second(grid.axes)
    across = [axis for axis in range(len(grid.axes)) if axis != main and axis not in second]
    held: list[int] = []
    across.sort(key=lambda axis: not grid.axes[axis].changes_the_job)
    while math.prod(len(grid.axes[axis]) for axis in across) > MOST_PANELS:
        held.insert(0, across.pop())
    best = grid.ranked(metric)[0]
    order = across + second + [main]
    points = sorted(grid.through(best, order), key=lambda point: [point.steps[axis] for axis in order])

    panels = []
    for _, in_panel in itertools.groupby(points, lambda point: [point.steps[axis] for axis in across]):
        series = [list(line) for _, line in
                  itertools.groupby(in_panel, lambda point: [point.steps[axis] for axis in second])]
        panels.append(Panel(grid.where(series[0][0], across, "\n"), series))
    reason = "" if any(axis.changes_the_job for axis in grid.axes) else ", where the best point lies"
    note = f" At {grid.where(best, held)}{reason}." if held else ""
    return View(metric, grid.axes[main], grid.axes[second[0]] if second else None, panels, note)
