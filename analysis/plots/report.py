"""Saves a page's figures, and writes the page as one HTML file that needs no network and has no scripts."""

import base64
import io
import os
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from losses import Cause
from style import Chart

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 54rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; line-height: 1.25; margin-bottom: .4rem }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
.question, figcaption, dt, footer { color: #555 }
.answer { font-size: 1.2rem; border-left: 4px solid #117733; padding: .3rem 0 .3rem .9rem }
dl { display: flex; flex-wrap: wrap; gap: .8rem 2.2rem }
dt, figcaption, footer, .rows { font-size: .875rem }
dd { margin: 0; font-size: 1.25rem; font-weight: 600 }
figure { margin: 2.2rem 0; break-inside: avoid }
img { width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .25rem 1rem .25rem 0; text-align: left; vertical-align: top }
.rows { overflow-x: auto }
.rows table { width: 100% }
.rows th, .rows td { border-bottom: 1px solid #ddd }
.short { white-space: nowrap }
.losses { width: 100% }
.losses td:nth-child(2) { text-align: right }
.losses td:last-child { width: 55%; vertical-align: middle }
.bar { height: .9rem; print-color-adjust: exact }
footer { margin: 2.5rem 0 }
"""


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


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


def element(tag: str, text: str, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ""
    return f"<{tag}{attribute}>{escape(text)}</{tag}>"


def lead_html(page: Page) -> str:
    facts = "".join(f"<div>{element('dt', name)}{element('dd', value)}</div>"
                    for name, value in page.facts.items())
    question = element("p", page.question, "question") if page.question else ""
    heading = element("h2", page.facts_title) if page.facts_title else ""
    return (element("h1", page.title) + question + element("p", page.answer, "answer")
            + f"{heading}<dl>{facts}</dl>")


def losses_html(page: Page) -> str:
    if not page.losses:
        return ""
    rows = ""
    for cause, share in page.losses:
        style = f"width: {share / page.losses[0][1]:.1%}; background: {cause.colour}"
        cells = element("td", cause.name) + element("td", f"{share:.1%}")
        rows += f'<tr>{cells}<td><div class="bar" style="{style}"></div></td></tr>'
    return f'{element("h2", page.losses_title)}<table class="losses">{rows}</table>'


def warnings_html(warnings: list[str]) -> str:
    items = "".join(element("li", warning) for warning in warnings)
    return f"<h2>Warnings</h2><ul>{items}</ul>" if warnings else ""


def figure_html(chart: Chart, svg: bytes) -> str:
    source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    image = f'<img alt="{escape(chart.caption)}" src="{source}">'
    return f"<figure>{image}{element('figcaption', chart.caption)}</figure>"


def table_html(table: Table) -> str:
    most_rows = 200
    if not table.rows:
        return ""
    lines = ["".join(element("th", name) for name in table.header)]
    lines += ["".join(element("td", cell, "short" if len(cell) <= 20 else "") for cell in row)
              for row in table.rows[:most_rows]]
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    hidden = len(table.rows) - most_rows
    rest = element("p", f"and {hidden:,} more") if hidden > 0 else ""
    return f'{element("h2", table.title)}<div class="rows"><table>{body}</table>{rest}</div>'


def page_html(page: Page, svgs: list[bytes]) -> str:
    return "\n".join([
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy"'
        ' content="default-src \'none\'; img-src data:; style-src \'unsafe-inline\'">',
        f"{element('title', page.title)}<style>{STYLE}</style></head><body>",
        lead_html(page), losses_html(page), warnings_html(page.warnings),
        *map(figure_html, page.charts, svgs), *map(table_html, page.tables),
        "<footer>Simulated by Lockstep.</footer></body></html>\n",
    ])


def write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def render(chart: Chart) -> tuple[bytes, bytes]:
    png, svg = io.BytesIO(), io.BytesIO()
    chart.figure.savefig(png, format="png")
    # Laying out is the slow part, and the second format can keep that of the first.
    chart.figure.set_layout_engine("none")
    chart.figure.savefig(svg, format="svg", metadata={"Date": None})
    return png.getvalue(), svg.getvalue()


def publish(page: Page, folder: Path) -> tuple[list[Path], Path]:
    """Returns the paths of the PNG files and of the report."""
    (folder / "plots").mkdir(exist_ok=True)
    paths, svgs = [], []
    for chart in page.charts:
        png, svg = render(chart)
        paths.append(folder / "plots" / f"{chart.name}.png")
        svgs.append(svg)
        write_whole(paths[-1], png)
        write_whole(paths[-1].with_suffix(".svg"), svg)
    report = folder / "report.html"
    write_whole(report, page_html(page, svgs).encode(errors="replace"))
    return paths, report
