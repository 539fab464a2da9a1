"""A sweep's folder as a grid: its axes, and the result at each point."""

import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from ..errors import InputError
from .metrics import BYTES_IN, Metric, in_sentence, shortened, value_text
from .results import Fields, fits, read_json, read_table, rows_of

KEY_NAMES = {
    "cluster.domain_gpus": "NVLink domain (GPUs)",
    "cluster.fabric.kind": "Fabric",
    "cluster.fabric.oversubscription": "Oversubscription (n:1)",
    "cluster.gpu": "GPU",
    "cluster.gpus": "GPUs",
    "cluster.nic_bandwidth": "NIC speed",
    "collective.algorithm": "Algorithm",
    "collective.bytes": "Buffer size",
    "collective.op": "Operation",
    "description": "Case",
    "inference.batch": "Batch (sequences)",
    "inference.load.concurrency": "Clients",
    "inference.load.requests_per_s": "Requests a second",
    "inference.load.speedup": "Speed of the trace",
    "plan.micro_batch": "Micro-batch",
    "plan.zero": "ZeRO",
    "training.global_batch": "Global batch (sequences)",
    "training.seq_len": "Sequence length (tokens)",
}
# The keys that say what work is done. All others say how, or on what machine.
JOB_KEYS = re.compile(r"model(\..*)?|training(\.(global_batch|seq_len|tokens|document_length))?"
                      r"|inference(\.(input|output)_tokens.*|\.load.*)?"
                      r"|collective(\.(op|bytes))?")


def key_name(key: str) -> str:
    """"cluster.fabric.switch_ports" becomes "Switch ports", and "plan.tp" "tp"."""
    words = re.sub(r"^(cluster\.fabric|cluster|plan|training|inference)\.", "", key)
    words = words.replace(".", " ").replace("_", " ")
    return KEY_NAMES.get(key, words.capitalize() if len(words) > 2 else words)


def is_job_key(key: str) -> bool:
    return bool(JOB_KEYS.fullmatch(key))


def setting(key: str, value: Any) -> str:
    return f"{in_sentence(key_name(key))} = {value_text(value)}"


def listed(names: list[str]) -> str:
    return ", ".join([names[0], *map(in_sentence, names[1:])])


def amount(value: Any) -> Optional[tuple[float, str]]:
    """The number and unit of 8 or of "400Gb/s"."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e[-+]?\d+)?) ?([A-Za-zµ/]*)", str(value))
    if match and match[2] in BYTES_IN:
        return float(match[1]) * BYTES_IN[match[2]], "B"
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
        return shortened(listed([key_name(key) for key in self.keys]), 60)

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
    def job(self) -> "Axis":
        """The part of it that changes what work is done."""
        return Axis({key: values for key, values in self.values.items()
                     if is_job_key(key) and any(value != values[0] for value in values)})

    @property
    def changes_the_job(self) -> bool:
        """Whether its steps do different work, so that none is a faster or cheaper way to do another's."""
        return bool(self.job.values)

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

    def text(self, *metrics: Metric) -> str:
        """What pointing at it shows."""
        lines = [self.label, *(metric.line(self.result) for metric in metrics)]
        return "\n".join(lines if fits(self.result) else [*lines, "Does not fit in memory"])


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
        return shortened(listed([key_name(key) for axis in self.axes for key in axis.keys]), 60)

    def has(self, field: str) -> bool:
        return any(field in point.result for point in self.results)

    def ranked(self, metric: Metric, among: Optional[list[Point]] = None) -> list[Point]:
        """Best first. Plans that do not fit in memory count only if none does."""
        known = [point for point in among or self.points if point.is_ok and metric.field in point.result]
        return sorted([point for point in known if fits(point.result)] or known,
                      key=lambda point: metric.of(point.result), reverse=metric.higher_is_better)

    def through(self, point: Point, free: list[int]) -> list[Point]:
        """The points that differ from `point` only along the axes in `free`."""
        held = [axis for axis in range(len(self.axes)) if axis not in free]
        return [other for other in self.points
                if all(other.steps[axis] == point.steps[axis] for axis in held)]

    def where(self, point: Point, axes: list[int], separator: str = ", ") -> str:
        """"GPUs = 2,048, placement = random"."""
        return separator.join(setting(key, values[point.steps[axis]])
                              for axis in axes for key, values in self.axes[axis].values.items()
                              if key in self.axes[axis].keys)

    def choice(self, point: Point, axes: list[int]) -> str:
        """As `where`, without the keys that say which job it is."""
        return ", ".join(setting(key, self.axes[axis].values[key][point.steps[axis]])
                         for axis in axes for key in self.axes[axis].keys if not is_job_key(key))

    def jobs(self) -> list[list[Point]]:
        """The points, grouped by the work that they do."""
        parts = [axis.job.values.values() for axis in self.axes]
        jobs: dict[str, list[Point]] = {}
        for point in self.points:
            job = [values[step] for part, step in zip(parts, point.steps) for values in part]
            jobs.setdefault(json.dumps(job, sort_keys=True), []).append(point)
        return list(jobs.values())

    def job_name(self, point: Point) -> str:
        return ", ".join(setting(key, axis.values[key][step])
                         for axis, step in zip(self.axes, point.steps) for key in axis.job.keys)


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
