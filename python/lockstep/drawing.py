"""Draws results as matplotlib figures, in this process."""

import base64
import contextlib
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Mapping, Sequence, Union

from .arguments import FilePath, full_path, Scenario
from .errors import InputError, RunError
from .progress import Countdown, ProgressLine
from .simulations import run
from .study_tables import folder_of

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure  # noqa: F401


class Figures(dict[str, "Figure"]):
    """Figures by name, in the report's order. A notebook shows them all."""

    def _repr_html_(self) -> str:
        from .plots.hover import png_of

        return "\n".join(f'<p><img src="data:image/png;base64,{base64.b64encode(png_of(figure)).decode()}">'
                         "</p>" for figure in self.values())


def plot(results: Union["pandas.DataFrame", Scenario], *, metrics: Sequence[str] = (),
         out: FilePath | None = None, progress: bool | None = None) -> Figures:
    """Draws the table of a sweep, a search or designs, the result of a run, or any command's folder.

    A run's result is simulated again, for the tables that its figures need. `metrics` are the columns of a
    sweep to draw. With `out`, the figures and report.html are also written into that folder.
    """
    import pandas

    out = out and full_path(out)
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    if isinstance(results, pandas.DataFrame):
        return draw(folder_of(results), names, out, progress)
    if isinstance(results, (str, os.PathLike)):
        return draw(Path(full_path(results)), names, out, progress)
    if not (isinstance(results, Mapping) and "scenario" in results):
        raise InputError("plot takes what run, sweep, search or design returned, or a folder of results")
    with tempfile.TemporaryDirectory(prefix="lockstep-") as folder:
        run(results, out=folder, progress=progress)
        return draw(Path(folder), names, out, progress)


def draw(folder: Path, metrics: list[str], out: FilePath | None, progress: bool | None = None) -> Figures:
    from .plots.folders import page_of
    from .plots.report import publish
    from .plots.style import house_style

    line = ProgressLine(progress)
    with house_style(), contextlib.ExitStack() as ending:
        ending.callback(line.clear)
        page = page_of(folder, metrics)
        countdown = Countdown("Drawing", line)
        if out is None:
            # Ticks take their style when they are first drawn.
            for index, chart in enumerate(page.charts):
                countdown.report(index / len(page.charts))
                chart.figure.draw_without_rendering()
        else:
            try:
                os.makedirs(out, exist_ok=True)
                publish(page, Path(out), countdown.report)
            except OSError as error:
                raise RunError(f"cannot write into {out}: {error.strerror}") from None
    return Figures((chart.name, chart.figure) for chart in page.charts)
