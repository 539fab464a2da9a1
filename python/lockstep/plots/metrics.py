"""Result fields as people read them: a name, a unit, and which way is better."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

from .results import Fields

BYTES_IN = {"kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30,
            "TiB": 2**40}


def number(value: float, figures: int = 3) -> str:
    """"6.72", "430", "16,384", "30.8M"."""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M")):
        if abs(value) >= size:
            return f"{value / size:.{figures}g}{suffix}"
    if value == 0:
        return "0"
    return f"{value:,.{max(0, figures - 1 - math.floor(math.log10(abs(value))))}f}"


def dollars(value: float, figures: int = 3) -> str:
    return "$" + number(value, figures)


def duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms")):
        if seconds >= size:
            return f"{number(seconds / size)} {unit}"
    return f"{number(seconds * 1e6)} µs"


def shortened(text: str, longest: int = 40) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= longest else text[:longest - 1] + "…"


def some_of(names: list[str], separator: str = "; ", most: int = 3) -> str:
    rest = [f"and {len(names) - most:,} more"] if len(names) > most else []
    return separator.join(names[:most] + rest)


def in_sentence(name: str) -> str:
    """"Batch (sequences)" becomes "batch", and "NIC speed" stays."""
    name = re.sub(r" \(.*?\)", "", name)
    rest = name.split(" ")[0][1:]
    return name[0].lower() + name[1:] if rest == rest.lower() else name


def value_text(value: Any) -> str:
    """A value of a scenario's key, as a label."""
    if isinstance(value, dict):
        value = value.get("name") or ", ".join(
            value_text(inner) if key in ("kind", "preset") else f"{key} {value_text(inner)}"
            for key, inner in value.items())
    if value is None:
        return "default"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    if isinstance(value, float) and value >= 1e6:
        return number(value, 6)
    return shortened(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 56)


@dataclass(frozen=True)
class Metric:
    field: str
    name: str
    unit: str
    scale: float = 1
    higher_is_better: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def direction(self) -> str:
        return "Higher is better." if self.higher_is_better else "Lower is better."

    def of(self, fields: Fields) -> float:
        """In `unit`; NaN, which is not drawn, if the result lacks it."""
        return float(fields.get(self.field, math.nan)) * self.scale

    def cell(self, fields: Fields) -> str:
        """For a column headed by `label`."""
        return number(self.of(fields)) if self.field in fields else ""

    def text(self, fields: Fields) -> str:
        if self.unit == "USD":
            return dollars(self.of(fields))
        return number(self.of(fields)) + ("" if self.unit in ("%", "") else " ") + self.unit

    def line(self, fields: Fields) -> str:
        """"Step time: 6.57 s"."""
        return f"{self.name}: {self.text(fields) if self.field in fields else 'not known'}"


METRICS = {metric.field: metric for metric in [
    Metric("step.time_s", "Step time", "s"),
    Metric("step.tokens_per_s", "Throughput", "tokens/s", higher_is_better=True),
    Metric("step.tflops_per_gpu", "Speed per GPU", "TFLOP/s", higher_is_better=True),
    Metric("step.mfu", "MFU", "%", 100, higher_is_better=True),
    Metric("memory.peak_bytes", "Peak memory per GPU", "GB", 1e-9),
    Metric("sharing.mean_slowdown", "Mean slowdown", ""),
    Metric("sharing.worst_slowdown", "Worst slowdown", ""),
    Metric("sharing.tokens_per_s", "Throughput of all jobs", "tokens/s", higher_is_better=True),
    Metric("run.days.mean", "Time to train", "days"),
    Metric("run.goodput", "Goodput", "%", 100, higher_is_better=True),
    Metric("run.interruptions", "Interruptions", ""),
    Metric("run.gpu_hours", "GPU time", "GPU-hours"),
    Metric("run.cost_usd", "Cost", "USD"),
    Metric("run.energy_mwh", "Energy", "MWh"),
    Metric("run.deadline.chance", "Chance of meeting the deadline", "%", 100, higher_is_better=True),
    Metric("inference.batch", "Batch", "sequences", higher_is_better=True),
    Metric("inference.ttft_s", "Time to first token", "ms", 1e3),
    Metric("inference.time_per_token_s", "Time per token", "ms", 1e3),
    Metric("inference.total_s", "Time per request", "s"),
    Metric("inference.output_tokens_per_s", "Output", "tokens/s", higher_is_better=True),
    Metric("inference.cost_per_million_tokens_usd", "Cost per million tokens", "USD"),
    Metric("serving.output_tokens_per_s", "Output", "tokens/s", higher_is_better=True),
    Metric("serving.output_tokens_per_s_per_gpu", "Output per GPU", "tokens/s", higher_is_better=True),
    Metric("serving.tokens_per_s_per_user", "Speed for each user", "tokens/s", higher_is_better=True),
    *(Metric(f"serving.{field}.{statistic}", f"{name}, {statistic}", "ms", 1e3)
      for field, name in (("ttft_s", "Time to first token"), ("time_per_token_s", "Time per token"),
                          ("latency_s", "Time per request"), ("queueing_s", "Time in a queue"))
      for statistic in ("mean", "p50", "p90", "p99")),
    Metric("serving.sustained.ttft_s", "Time to first token, sustained", "ms", 1e3),
    Metric("serving.sustained.time_per_token_s", "Time per token, sustained", "ms", 1e3),
    Metric("serving.cost_per_million_tokens_usd", "Cost per million tokens", "USD"),
    Metric("serving.cache.peak_use", "Peak use of the cache", "%", 100),
    Metric("serving.prefix_hit_rate", "Prefix cache hits", "%", 100, higher_is_better=True),
    Metric("serving.targets.max_requests_per_s", "Highest rate", "requests/s", higher_is_better=True),
    Metric("score.gpus", "GPUs", ""),
    Metric("score.usd_per_hour", "Cost per hour", "USD"),
    Metric("collective.time_s", "Time", "ms", 1e3),
    Metric("collective.busbw_bytes_per_s", "Bus bandwidth", "GB/s", 1e-9, higher_is_better=True),
    Metric("collective.algbw_bytes_per_s", "Algorithm bandwidth", "GB/s", 1e-9, higher_is_better=True),
    Metric("score.hours_per_billion_tokens", "Time per billion tokens", "h"),
    Metric("score.usd_per_billion_tokens", "Cost per billion tokens", "USD"),
    Metric("score.tokens_per_s", "Useful throughput", "tokens/s", higher_is_better=True),
    Metric("capital.total_usd", "Price of the machine", "USD"),
    Metric("capital.gpus_usd", "Price of GPUs and hosts", "USD"),
    Metric("capital.fabric_usd", "Price of the fabric", "USD"),
    Metric("capital.storage_usd", "Price of storage", "USD"),
    Metric("capital.power_usd", "Price of power capacity", "USD"),
    Metric("capital.power_mw", "Power", "MW"),
]}


UNITS = [("_bytes_per_s", "GB/s", 1e-9), ("_per_s", "1/s", 1), ("_s", "s", 1), ("_bytes", "GB", 1e-9),
         ("days", "days", 1), ("_usd", "USD", 1), ("_mw", "MW", 1)]


def metric_of(field: str) -> Metric:
    """Any other field goes under its own name, some part of which ends in its unit."""
    if field in METRICS:
        return METRICS[field]
    for ending, unit, scale in UNITS:
        if any(part.endswith(ending) for part in field.split(".")):
            return Metric(field, field, unit, scale, higher_is_better=unit.endswith("/s"))
    return Metric(field, field, "")
