"""A table of the report, and the order in which each of its columns sorts."""

import re
from dataclasses import dataclass

from .metrics import BYTES_IN

# What may follow a number: the endings that `number` and `duration` write, and the units of scenarios.
SCALES: dict[str, float] = {
    "": 1, "%": 1, "M": 1e6, "B": 1e9, "T": 1e12,
    "ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86400, "days": 86400,
    **BYTES_IN, **{f"{unit}/s": size for unit, size in BYTES_IN.items()},
    "Mb/s": 1e6 / 8, "Gb/s": 1e9 / 8, "Tb/s": 1e12 / 8,
}


def sort_key(cell: str, scales: dict[str, float]) -> tuple[int, float, list[str]]:
    """Amounts go by their size, and before text. In text, "leaf9" comes before "leaf10"."""
    match = re.fullmatch(r"\$?([-+]?\d[\d,]*\.?\d*(?:e[-+]?\d+)?) ?(\S*)", cell)
    if match and match[2] in scales:
        return 0, float(match[1].replace(",", "")) * scales[match[2]], []
    return 1, 0, [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", cell.lower())]


def ranks_of(column: list[str]) -> dict[str, int]:
    # Beside other sizes, "512B" is bytes and not billions.
    has_sizes = any(cell.endswith(tuple(BYTES_IN)) for cell in column)
    scales = SCALES | {"B": 1.0} if has_sizes else SCALES
    ordered = sorted(dict.fromkeys(column), key=lambda cell: sort_key(cell, scales))
    return {cell: rank for rank, cell in enumerate(ordered)}


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]

    def ranks(self) -> list[dict[str, int]]:
        """For each column, the place of each of its texts in ascending order."""
        return [ranks_of(list(column)) for column in zip(*self.rows)]
