"""The fabric of a run, from fabric.csv: a strip for each tier, coloured by use, with its troubles marked."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from .hover import describe_box
from .metrics import shortened, some_of
from .results import read_table
from .style import FAILURE, INK, Chart, new_figure
from .tables import Table

MOST_CELLS = 128
USES = {"mean_use": "Mean", "peak_use": "Peak"}


@dataclass(frozen=True)
class Mark:
    column: str
    name: str
    marker: str
    colour: str


MARKS = [Mark("slow", "Slow", "v", FAILURE), Mark("dead", "Dead", "X", INK),
         Mark("limiting", "Limiting", "D", "#CC3311")]


def read_fabric(path: Path) -> pandas.DataFrame:
    numbers = [*USES, *(mark.column for mark in MARKS)]
    devices = read_table(path, ["tier", "device", *numbers], text=["tier", "device"])
    return devices.astype(dict.fromkeys(numbers, float)).fillna(dict.fromkeys(numbers, 0))


def cells_of(devices: pandas.DataFrame) -> list[pandas.DataFrame]:
    """Runs of neighbours, few enough that each is wide enough to see."""
    size = math.ceil(len(devices) / MOST_CELLS)
    return [devices.iloc[start:start + size] for start in range(0, len(devices), size)]


def marked_names(devices: pandas.DataFrame, mark: Mark, longest: int) -> str:
    """The first few devices with that mark; nothing if none has it."""
    names = [shortened(name, longest) for name in devices["device"][devices[mark.column] > 0]]
    return some_of(names, ", ") if names else ""


def cell_text(cell: pandas.DataFrame) -> str:
    first, last = (shortened(name, 60) for name in cell["device"].iloc[[0, -1]])
    lines = [f"{first} to {last}" if len(cell) > 1 else first]
    for column, name in USES.items():
        busiest = f" at {shortened(cell['device'][cell[column].idxmax()], 60)}" if len(cell) > 1 else ""
        lines.append(f"{name} use: {cell[column].max():.1%}{busiest}")
    lines += [f"{mark.name}: {names}" for mark in MARKS if (names := marked_names(cell, mark, 60))]
    return "\n".join(lines)


def marks_in(devices: pandas.DataFrame) -> list[Mark]:
    return [mark for mark in MARKS if devices[mark.column].any()]


def label_devices(axes: Axes, devices: pandas.DataFrame, cells: list[pandas.DataFrame]) -> None:
    if len(cells) <= 6:
        axes.set_xticks([index + 0.5 for index in range(len(cells))],
                        [shortened(name, 14) for name in devices["device"]])
    else:
        inner = [len(cells) * quarter // 4 for quarter in (0, 1, 2, 3)]
        names = [cells[index]["device"].iloc[0] for index in inner] + [devices["device"].iloc[-1]]
        axes.set_xticks([index + 0.5 for index in [*inner, len(cells) - 1]],
                        [shortened(name, 14) for name in names])
        axes.get_xticklabels()[0].set_horizontalalignment("left")
        axes.get_xticklabels()[-1].set_horizontalalignment("right")
    axes.tick_params(labelsize=8, length=2)


def draw_tier(axes: Axes, tier: str, devices: pandas.DataFrame) -> Any:
    """A cell takes the highest use and all the marks of its devices. Each kind of mark has its own lane."""
    cells, marks = cells_of(devices), marks_in(devices)
    # Mean uses are often a few percent, which an even scale would leave blank.
    mesh = axes.pcolormesh([[100 * cell[column].max() for cell in cells] for column in USES], cmap="YlGnBu",
                           norm=PowerNorm(0.5, 0, 100), edgecolors="white" if len(cells) <= 64 else "face",
                           linewidth=0.4)
    for lane, mark in enumerate(marks, len(USES)):
        places = [index + 0.5 for index, cell in enumerate(cells) if cell[mark.column].any()]
        axes.plot(places, [lane + 0.5] * len(places), mark.marker, color=mark.colour, clip_on=False,
                  markersize=7 if len(places) < 32 else 3.5, label=mark.name)
    lanes = [*USES.values(), *(mark.name for mark in marks)]
    for index, cell in enumerate(cells):
        describe_box(axes, (index, index + 1), (0, len(lanes)), cell_text(cell))
    axes.set(xlim=(0, len(cells)), ylim=(0, len(lanes)))
    axes.set_yticks([lane + 0.5 for lane in range(len(lanes))], lanes)
    axes.spines[:].set_visible(False)
    label_devices(axes, devices, cells)
    heading = f"{shortened(tier)}: {len(devices):,} device{'s' if len(devices) > 1 else ''}"
    heading += f", {len(cells[0]):,} to a cell" if len(cells) < len(devices) else ""
    named = [f"{mark.name}: {marked_names(devices, mark, 22)}" for mark in marks]
    axes.set_title("\n".join([heading, *named]), loc="left", fontsize=9, pad=4)
    return mesh


def fabric_chart(devices: pandas.DataFrame) -> Chart:
    tiers = list(devices.groupby("tier", sort=False))[::-1]
    marks = [len(marks_in(of_tier)) for _, of_tier in tiers]
    figure = new_figure("The fabric, tier by tier", 1.1 + 0.95 * len(tiers) + 0.35 * sum(marks))
    *panels, scale = figure.subplots(len(tiers) + 1,
                                     height_ratios=[len(USES) + count for count in marks] + [0.6])
    for axes, (tier, of_tier) in zip(panels, tiers):
        mesh = draw_tier(axes, str(tier), of_tier)
    figure.colorbar(mesh, cax=scale, orientation="horizontal", ticks=[0, 1, 5, 10, 25, 50, 75, 100],
                    label="Use of the busiest link (% of its capacity)")
    return Chart("fabric", "Each cell shows a device's busiest link in that tier, over the whole step and at "
                           "its busiest moment. A cell of several devices shows the highest use among them, "
                           "and the marks of all.", figure)


def marked_table(devices: pandas.DataFrame) -> Table:
    marked = devices[devices[[mark.column for mark in MARKS]].any(axis="columns")]
    return Table("Devices with slow, dead or limiting links",
                 ["Device", "Tier", "Slow cables", "Dead cables", "Limits the step", "Mean use", "Peak use"],
                 [[row.device, row.tier, f"{row.slow:,.0f}", f"{row.dead:,.0f}",
                   "yes" if row.limiting else "no", f"{row.mean_use:.1%}", f"{row.peak_use:.1%}"]
                  for row in marked.itertuples()])
