"""Saves a page's figures, and writes the page as one HTML file that needs no network."""

import base64
import hashlib
import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

import jinja2

from .hover import png_of
from .losses import Cause
from .style import Chart, house_style
from .tables import Table


@dataclass
class Page:
    """Everything in it is plain text."""

    title: str
    answer: str
    question: str = ""
    facts_title: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    losses_title: str = ""
    losses: list[tuple[Cause, float]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def page_html(page: Page, svgs: list[bytes]) -> str:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True,
                                   undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True,
                                   keep_trailing_newline=True)
    images = [base64.b64encode(svg).decode() for svg in svgs]
    template = templates.get_template("report.html.jinja")
    # The page allows only the script with this hash to run, and that script holds nothing of the results.
    script = "".join(template.blocks["script"](template.new_context()))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return template.render(page=page, images=images, script_hash=script_hash)


def write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@house_style()
def render(chart: Chart) -> tuple[bytes, bytes]:
    png, svg = png_of(chart.figure), io.BytesIO()
    # Laying out is the slow part, and the second format can keep that of the first.
    chart.figure.set_layout_engine("none")
    chart.figure.savefig(svg, format="svg", metadata={"Date": None})
    return png, svg.getvalue()


def publish(page: Page, folder: Path,
            progress: Callable[[float], None] | None = None) -> tuple[list[Path], Path]:
    """Returns the paths of the PNG files and of the report. `progress` is told the fraction drawn."""
    (folder / "plots").mkdir(exist_ok=True)
    paths, svgs = [], []
    for index, chart in enumerate(page.charts):
        if progress:
            progress(index / len(page.charts))
        png, svg = render(chart)
        paths.append(folder / "plots" / f"{chart.name}.png")
        svgs.append(svg)
        write_whole(paths[-1], png)
        write_whole(paths[-1].with_suffix(".svg"), svg)
    report = folder / "report.html"
    write_whole(report, page_html(page, svgs).encode(errors="replace"))
    return paths, report
