"""What every figure shares: sizes, colours with a fixed meaning, and small drawing helpers."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

USEFUL = "#117733"
FAILURE = "#EE7733"
IDLE = "#BBBBBB"
NEUTRAL = "#336699"
INK = "#222222"
WIDTH = 8.0
MARKERS = "osD^vPX<>*"

matplotlib.rcParams.update({
    "font.size": 10,
    "text.color": INK,
    # A name with dollar signs stays text.
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "figure.titlesize": 12,
    "figure.titleweight": "bold",
    "grid.color": "#E5E5E5",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "savefig.dpi": 130,
    # The same results then give the same bytes.
    "svg.hashsalt": "lockstep",
})
warnings.filterwarnings("ignore", message="Glyph .* missing")


@dataclass
class Chart:
    name: str
    caption: str
    figure: Figure


def new_figure(title: str, height: float) -> Figure:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left")
    return figure


def new_axes(title: str, x_label: str, y_label: str = "", height: float = 4.0) -> Axes:
    axes = new_figure(title, height).subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    return axes


def height_for(rows: int) -> float:
    return max(2.4, 1.3 + 0.3 * rows)


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """For horizontal bars, with the first on top."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def side_legend(axes: Axes, **options: Any) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, **options)


def write_beside(axes: Axes, x: float, y: float, text: str) -> None:
    axes.annotate(text, (x, y), xytext=(4, 0), textcoords="offset points", va="center", fontsize=9)


def plain_ticks(axis: Any) -> None:
    """Ticks such as "2,000" and "1.5M", with no common factor in a corner."""
    def tick(value: float, _: int) -> str:
        for size, suffix in ((1e9, "B"), (1e6, "M")):
            if abs(value) >= size:
                return f"{value / size:,.6g}{suffix}"
        return f"{value:,.6g}"
    axis.set_major_formatter(FuncFormatter(tick))


def thinned(count: int, most: int) -> range:
    """Evenly spaced indices, few enough that their labels do not touch."""
    return range(0, count, math.ceil(count / most))


def series_colours(count: int) -> list[Any]:
    """For the values of a key, from dark to light, so that they differ in grey too."""
    shades = matplotlib.colormaps["cividis"]
    return [NEUTRAL] if count == 1 else [shades(0.88 * index / (count - 1)) for index in range(count)]
