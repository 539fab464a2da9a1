"""What every figure shares: sizes, colours with a fixed meaning, and small drawing helpers."""

import math
import textwrap
import warnings
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Iterator, Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from .hover import HoverFigure

USEFUL = "#117733"
FAILURE = "#EE7733"
IDLE = "#BBBBBB"
NEUTRAL = "#336699"
PALE = "#A9C4DF"
INK = "#222222"
WIDTH = 8.0
MARKERS = "osD^vPX<>*"
# Okabe and Ito's colours. Their number shares no factor with that of the markers, so pairs repeat late.
CASE_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"]

SETTINGS = {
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
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "grid.color": "#E5E5E5",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "savefig.dpi": 130,
    # The same results then give the same bytes.
    "svg.hashsalt": "lockstep",
}


@contextmanager
def house_style() -> Iterator[None]:
    """Figures are made and saved inside it. The user's own figures keep their style."""
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        yield


@dataclass
class Chart:
    name: str
    caption: str
    figure: HoverFigure


def new_figure(title: str, height: float) -> HoverFigure:
    figure = HoverFigure(figsize=(WIDTH, height), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left")
    return figure


def side_label(text: str, height: float) -> str:
    """An upright label, in lines that a figure of that height has room for."""
    return textwrap.fill(text, int(12 * (height - 0.5)), max_lines=3, placeholder="…")


def new_axes(title: str, x_label: str, y_label: str = "", height: float = 4.0) -> Axes:
    axes = new_figure(title, height).subplots()
    axes.set(xlabel=x_label, ylabel=side_label(y_label, height))
    return axes


def new_panels(title: str, count: int, height: float, **sharing: bool) -> list[Axes]:
    """In rows of two or three. `height` is that of a figure with one row."""
    heading = 0.4
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = new_figure(title, heading + rows * (height - heading))
    panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for unused in panels[count:]:
        unused.remove()
    return panels[:count]


def height_for(rows: float) -> float:
    return max(2.4, 1.3 + 0.3 * rows)


def wrapped(label: str) -> str:
    """A long label on two lines."""
    if len(label) <= 40:
        return label
    return textwrap.fill(label, len(label) // 2 + 8, max_lines=2, placeholder="…")


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """For horizontal bars, with the first on top."""
    axes.set_yticks(range(len(labels)), [wrapped(label) for label in labels], linespacing=1.05)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def side_legend(axes: Axes, **options: Any) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, **options)


def bottom_legend(figure: Figure, handles: list[Any], title: str = "") -> None:
    """For all of a figure's panels. The layout does not see it, so the figure grows by its height."""
    columns = max(1, 100 // (8 + max(len(handle.get_label()) for handle in handles)))
    legend = figure.legend(handles=handles, title=title, loc="lower center", ncols=columns)
    height = legend.get_window_extent().height / figure.dpi + 0.1
    figure.set_figheight(figure.get_figheight() + height)
    share = height / figure.get_figheight()
    figure.get_layout_engine().set(rect=(0, share, 1, 1 - share))


def write_beside(axes: Axes, x: float, y: float, text: str) -> None:
    axes.annotate(text, (x, y), xytext=(4, 0), textcoords="offset points", va="center", fontsize=9)


def plain_tick(value: float, _: int) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M")):
        if abs(value) >= size:
            return f"{value / size:,.6g}{suffix}"
    return f"{value:,.6g}"


def plain_ticks(axis: Any) -> None:
    """Ticks such as "2,000" and "1.5M", with no common factor in a corner."""
    axis.set_major_formatter(FuncFormatter(plain_tick))


def thinned(count: int, most: int) -> range:
    """Evenly spaced indices, few enough that their labels do not touch."""
    return range(0, count, math.ceil(count / most))


def series_colours(count: int, is_ordered: bool) -> list[Any]:
    """For the values of a key. Ordered ones go from dark to light."""
    if not is_ordered and 1 < count <= len(CASE_COLOURS):
        return CASE_COLOURS[:count]
    shades = matplotlib.colormaps["cividis"]
    return [NEUTRAL] if count == 1 else [shades(0.84 * index / (count - 1)) for index in range(count)]
