"""The places in a figure that show their values when the report's reader points at them."""

import io
import math
from dataclasses import dataclass
from typing import Any, Iterable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Half the side of a marker's square, in inches.
MARKER_REACH = 0.07


@dataclass
class Spot:
    """A box in the units of its axes. A marker's has no size."""

    axes: Axes
    corners: tuple[tuple[float, float], tuple[float, float]]
    text: str


@dataclass
class Area:
    """A spot on the page, in percent of the figure from its top left corner."""

    left: float
    top: float
    width: float
    height: float
    text: str


def png_of(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()


class HoverFigure(Figure):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.spots: list[Spot] = []

    def _repr_png_(self) -> bytes:
        """A notebook then shows the figure, though pyplot does not know it."""
        return png_of(self)

    def areas(self) -> list[Area]:
        """They are in the right place only once the figure has been saved, which lays it out."""
        areas = []
        for spot in self.spots:
            to_figure = spot.axes.transData + self.transFigure.inverted()
            xs, ys = (100 * to_figure.transform(spot.corners)).T
            reach = 100 * MARKER_REACH if spot.corners[0] == spot.corners[1] else 0
            across, up = reach / self.get_figwidth(), reach / self.get_figheight()
            areas.append(Area(min(xs) - across, 100 - max(ys) - up, max(xs) - min(xs) + 2 * across,
                              max(ys) - min(ys) + 2 * up, spot.text))
        return areas


def describe_box(axes: Axes, xs: tuple[float, float], ys: tuple[float, float], text: str) -> None:
    if all(map(math.isfinite, xs + ys)):
        axes.figure.spots.append(Spot(axes, ((xs[0], ys[0]), (xs[1], ys[1])), text))


def describe_points(axes: Axes, xs: Iterable[float], ys: Iterable[float], texts: Iterable[str]) -> None:
    for x, y, text in zip(xs, ys, texts):
        describe_box(axes, (x, x), (y, y), text)


def describe_bars(bars: Iterable[Any], texts: Iterable[str]) -> None:
    """`bars` is what `Axes.bar` or `Axes.barh` returns."""
    for bar, text in zip(bars, texts):
        if bar.get_width() and bar.get_height():
            box = bar.get_bbox()
            describe_box(bar.axes, (box.x0, box.x1), (box.y0, box.y1), text)
