"""A sweep's folder as a grid: its axes, and the result at each point."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from metrics import Metric, shortened, value_text
from results import Fields, InputError, fits, read_json, read_table, rows_of

KEY_NAMES = {
    "cluster.gpus": "GPUs",
    "cluster.gpu": "GPU",
    "cluster.domain_gpus": "GPUs per NVLink domain",
    "cluster.nic_bandwidth": "NIC speed",
    "cluster.placement": "Placement",
    "cluster.fabric.oversubscription": "Oversubscription (n:1)",
    "cluster.storage.bandwidth": "Storage bandwidth",
    "checkpoint.interval": "Checkpoint interval",
    "training.global_batch": "Global batch (sequences)",
    "training.seq_len": "Sequence length (tokens)",
    "model": "Model",
    "cluster": "Cluster",
    "cluster.fabric": "Fabric",
    "cluster.fabric.kind": "Fabric",
    "cluster.fabric.routing": "Routing",
    "cluster.fabric.switch_ports": "Switch ports",
    "description": "Case",
    "inference.batch": "Batch (sequences)",
    "inference.precision": "Precision",
    "plan.schedule": "Schedule",
    "training.precision": "Precision",
}


def amount(value: Any) -> Optional[tuple[float, str]]:
    """The number and unit of 8 or of "400Gb/s"."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e[-+]?\d+)?) ?([A-Za-zµ/]*)", str(value))
    return (float(match[1]), match[2]) if match else None


@dataclass
class Axis:
    """Keys that vary together."""

    values: dict[str, list[Any]]

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    @property
    def keys(self) -> list[str]:
        """The fewest leading keys that tell the axis's steps apart."""
        keys = list(self.values)
        for count in range(1, len(keys)):
            if len(set(zip(*(map(value_text, self.values[key]) for key in keys[:count])))) == len(self):
                return keys[:count]
        return keys

    @property
    def name(self) -> str:
        return shortened(", ".join(KEY_NAMES.get(key, key) for key in self.keys), 60)

    @property
    def labels(self) -> list[str]:
        return [", ".join(map(value_text, step)) for step in zip(*(self.values[key] for key in self.keys))]

    @property
    def is_ordered(self) -> bool:
        return len(self.keys) == 1 and all(map(amount, self.values[self.keys[0]]))

    @property
    def is_scale(self) -> bool:
        """Whether it is worth a line."""
        return self.is_ordered and len(self) > 2

    @property
    def positions(self) -> Optional[list[float]]:
        """Of an ordered axis whose values share a unit."""
        amounts = [found for found in map(amount, self.values[self.keys[0]]) if found]
        has_one_unit = self.is_ordered and len({unit for _, unit in amounts}) == 1
        return [size for size, _ in amounts] if has_one_unit else None


@dataclass
class Point:
    # The step along each axis.
    steps: tuple[int, ...]
    label: str
    result: Fields

    @property
    def is_ok(self) -> bool:
        return bool(self.result["status"] == "ok")


@dataclass
class Grid:
    description: str
    metrics: list[str]
    axes: list[Axis]
    points: list[Point]

    @property
    def results(self) -> list[Point]:
        return [point for point in self.points if point.is_ok]

    @property
    def names(self) -> str:
        """What a point's label lists."""
        return shortened(", ".join(axis.name for axis in self.axes), 45)

    def has(self, field: str) -> bool:
        return any(field in point.result for point in self.results)

    def ranked(self, metric: Metric) -> list[Point]:
        """Best first. Plans that do not fit in memory count only if none does."""
        known = [point for point in self.results if metric.field in point.result]
        return sorted([point for point in known if fits(point.result)] or known,
                      key=lambda point: metric.of(point.result), reverse=metric.higher_is_better)

    def through(self, point: Point, free: list[int]) -> list[Point]:
        """The points that differ from `point` only along the axes in `free`."""
        held = [axis for axis in range(len(self.axes)) if axis not in free]
        return [other for other in self.points
                if all(other.steps[axis] == point.steps[axis] for axis in held)]

    def where(self, point: Point, axes: list[int], separator: str = "; ") -> str:
        """"GPUs = 2,048; Placement = random"."""
        return separator.join(f"{self.axes[axis].name} = {self.axes[axis].labels[point.steps[axis]]}"
                              for axis in axes)


def read_grid(folder: Path) -> Grid:
    study = read_json(folder / "study.json")
    if not (folder / "results.csv").exists():
        raise InputError(f"{folder}: the sweep has not finished; run its command again, and it goes on")
    rows = rows_of(read_table(folder / "results.csv", ["status", "file"]))
    axes = [Axis(values) for values in study["vary"]]
    axes = [axis for axis in axes if len(axis) > 1] or axes[:1]
    steps = list(itertools.product(*(range(len(axis)) for axis in axes)))
    in_order = all("file" not in row or row["file"] == f"points/{index:05}.json"
                   for index, row in enumerate(rows))
    if len(rows) != len(steps) or not in_order:
        raise InputError(f"{folder / 'results.csv'}: its rows were sorted or removed; run the sweep's "
                         "command again to restore it")
    labels = itertools.product(*(axis.labels for axis in axes))
    points = [Point(step, shortened(", ".join(label), 70), row)
              for step, label, row in zip(steps, labels, rows)]
    return Grid(study["description"], study["metrics"], axes, points)
