"""The report of a validation: predicted against measured, with a panel for each table and unit."""

from pathlib import Path

import pandas
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..errors import InputError
from .hover import describe_points
from .metrics import number, shortened
from .report import Page
from .results import read_table
from .style import CASE_COLOURS, INK, MARKERS, Chart, bottom_legend, new_panels, plain_ticks
from .tables import Table

BAND = 0.1
BAND_COLOUR = "#E5E5E5"


def draw_panel(axes: Axes, name: str, rows: pandas.DataFrame, looks: dict[str, dict[str, object]]) -> None:
    unit = rows["unit"].iloc[0].replace("_per_", "/")
    if unit == "bytes":
        unit, rows = "GB", rows.assign(measured=rows["measured"] / 1e9, predicted=rows["predicted"] / 1e9)
    origin = "Simulated" if name == "contention" else "Measured"
    values = pandas.concat([rows["measured"], rows["predicted"]])
    ends = pandas.Series([values.min() / 1.3, values.max() * 1.3])
    axes.fill_between(ends, ends * (1 - BAND), ends * (1 + BAND), color=BAND_COLOUR, linewidth=0)
    axes.plot(ends, ends, color=INK, linewidth=0.6)
    for gpu, of_gpu in rows.groupby("gpu"):
        axes.plot(of_gpu["measured"], of_gpu["predicted"], **looks[gpu])
    describe_points(axes, rows["measured"], rows["predicted"],
                    [f"{shortened(f'{row.id}, {row.gpu}', 80)}\n{origin}: {number(row.measured)} {unit}\n"
                     f"Predicted: {number(row.predicted)} {unit} ({row.error:+.1%})"
                     for row in rows.itertuples()])
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel=f"{origin} ({unit})",
             ylabel=f"Predicted ({unit})", box_aspect=1,
             title=f"{shortened(name, 30)}\n{len(rows):,} rows, mean error {rows['error'].abs().mean():.1%}")
    for axis in (axes.xaxis, axes.yaxis):
        is_narrow = ends[1] / ends[0] < 30
        axis.get_major_locator().set_params(subs=(1, 2, 5) if is_narrow else (1,), numticks=5)
        plain_ticks(axis)
    axes.minorticks_off()


def validation_chart(rows: pandas.DataFrame) -> Chart:
    tables = list(rows.groupby(["table", "unit"], sort=False))
    panels = new_panels("Predicted against measured", len(tables), 4.2 if len(tables) in (1, 2, 4) else 3.3)
    looks: dict[str, dict[str, object]] = {
        gpu: {"color": CASE_COLOURS[index % len(CASE_COLOURS)], "marker": MARKERS[index % len(MARKERS)],
              "linestyle": "", "markersize": 4, "markerfacecolor": "none"}
        for index, gpu in enumerate(sorted(rows["gpu"].unique()))}
    for axes, ((name, _), of_table) in zip(panels, tables):
        draw_panel(axes, str(name), of_table, looks)
    handles = [Line2D([], [], label=shortened(gpu, 20), **look) for gpu, look in looks.items()]
    handles.append(Patch(color=BAND_COLOUR, label=f"Within {BAND:.0%}"))
    bottom_legend(panels[0].figure, handles)
    return Chart("validation", "A point on the diagonal is predicted exactly.", panels[0].figure)


def validation_page(folder: Path) -> Page:
    path = folder / "validation.csv"
    rows = read_table(path, ["table", "id", "source", "gpu", "measured", "predicted", "error", "unit"])
    rows = rows[(rows["measured"] > 0) & (rows["predicted"] > 0)].astype({"gpu": str})
    if rows.empty:
        raise InputError(f"{path}: has no row with both a measured and a predicted value")
    errors = rows["error"].abs()
    worst = rows.loc[errors.nlargest(10).index]
    return Page(title="Predictions against measurements",
                answer=f"Over {len(rows):,} rows the mean error is {errors.mean():.1%}, and "
                       f"{(errors <= BAND).mean():.0%} are within {BAND:.0%}.",
                facts={f"Mean error, {name}": f"{error:.1%}"
                       for name, error in errors.groupby(rows["table"], sort=False).mean().items()},
                charts=[validation_chart(rows)],
                tables=[Table("The largest errors", ["Table", "Row", "Source", "GPU", "Error"],
                              [[str(row.table), str(row.id), str(row.source), row.gpu, f"{row.error:+.1%}"]
                               for row in worst.itertuples()])])
