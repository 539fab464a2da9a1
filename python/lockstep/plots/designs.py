"""A design folder as data: the machines that were tried, best first, and what each achieves."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from .grid import key_name
from .metrics import Metric, in_sentence, shortened, value_text
from .results import Fields, read_json, read_table, rows_of


@dataclass
class Design:
    # Its row of results.csv, from 1.
    place: int
    # The varied values, as text.
    values: dict[str, str]
    label: str
    result: Fields
    is_on_front: bool

    @property
    def is_ok(self) -> bool:
        return bool(self.result["status"] == "ok")

    @property
    def gpus(self) -> str:
        """Those that it buys, which may be more than its plans use."""
        return f"{self.result.get('cluster.installed_gpus', self.result['cluster.gpus']):,.0f}"

    @property
    def name(self) -> str:
        return f"{self.place}. {self.label}: {self.gpus} GPUs"


@dataclass
class DesignStudy:
    summary: Fields
    keys: list[str]
    workloads: list[str]
    tried: list[Design]

    @property
    def designs(self) -> list[Design]:
        """Those with a result."""
        return [design for design in self.tried if design.is_ok]


def workload_metric(workload: str, metric: Metric) -> Metric:
    """`metric`, such as that of "step.mfu", for one workload of the mix."""
    return Metric(f"workloads.{workload}.{metric.field.split('.')[-1]}", metric.name, metric.unit,
                  metric.scale, metric.higher_is_better)


def cell_text(cell: str) -> str:
    """A varied value. results.csv has numbers and objects as JSON, and text as it is."""
    try:
        value: Any = json.loads(cell or "null")
    except ValueError:
        value = cell
    return value_text(value)


def telling_keys(values: list[dict[str, str]]) -> list[str]:
    """Leaves out a key that only follows those before it."""
    def kinds(keys: list[str]) -> int:
        return len({tuple(of_design[key] for key in keys) for of_design in values})

    telling: list[str] = []
    for key in values[0]:
        if kinds([*telling, key]) > kinds(telling):
            telling.append(key)
    return telling or list(values[0])


def label_of(values: dict[str, str], keys: list[str]) -> str:
    """A name or an amount with a unit speaks for itself, and a bare number needs its key."""
    def word(key: str) -> str:
        is_bare = values[key] in ("true", "false", "default") or not any(map(str.isalpha, values[key]))
        return f"{in_sentence(key_name(key))} {values[key]}" if is_bare else values[key]

    return shortened(", ".join(map(word, keys)), 70) or "The scenario's machine"


def read_designs(folder: Path) -> DesignStudy:
    path = folder / "results.csv"
    if not (path.exists() and (folder / "design.json").exists()):
        raise InputError(f"{folder}: the design study has not finished; run its command again, and it "
                         "goes on")
    summary = read_json(folder / "design.json")
    columns = list(read_table(path, ["status"]))
    keys = columns[:columns.index("status")]
    rows = rows_of(read_table(path, [], text=keys))
    scores = [row["score.tokens_per_s"] for row in rows if row["status"] == "ok"]
    if not scores:
        raise InputError(f"{folder}: no design has a result; the status column of results.csv says why")
    front = set(summary["front"])
    are_ok = {index for index, row in enumerate(rows) if row["status"] == "ok"}
    if scores != sorted(scores, reverse=True) or not front <= are_ok:
        raise InputError(f"{path}: its rows were sorted or removed; run the command again to restore it")
    values = [{key: cell_text(row[key]) for key in keys} for row in rows]
    telling = telling_keys(values)
    workloads = [column.split(".")[1] for column in columns[len(keys):]
                 if column.startswith("workloads.") and column.endswith(".tokens_per_s")]
    return DesignStudy(summary, keys, workloads,
                       [Design(index + 1, of_row, label_of(of_row, telling), row, index in front)
                        for index, (of_row, row) in enumerate(zip(values, rows))])
