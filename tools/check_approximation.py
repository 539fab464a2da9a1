#!/usr/bin/env python3
"""Compares the step of large random jobs with what --exact gives. docs/performance.md holds the result."""

import argparse
import json
import random
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LAYERS = 80


def random_job(seed: int) -> list[str]:
    """Llama 3.1 70B or a mixture of experts, with jitter, on enough GPUs that little folds."""
    pick = random.Random(seed).choice
    gpus, tp, pp, cp = pick([2048, 2048, 4096]), pick([4, 8, 8]), pick([4, 8, 16]), pick([1, 1, 2])
    settings = {
        "cluster.gpus": gpus,
        "cluster.gpu.memory": "1TB",
        "plan.tp": tp,
        "plan.pp": pp,
        "plan.cp": cp,
        "plan.virtual_stages": pick([chunks for chunks in (1, 2, 5, 10) if LAYERS % (pp * chunks) == 0]),
        "plan.zero": pick([0, 1, 1, 2]),
        "training.global_batch": gpus // (tp * cp) * pick([1, 2, 4]),
        "training.seq_len": pick([4096, 8192]),
        "plan.dp_overlap": pick(["true", "false"]),
        "cluster.fabric.routing": pick(["ecmp", "ecmp", "adaptive"]),
        "cluster.fabric.oversubscription": pick([1, 2, 4, 8]),
        "cluster.fabric.flow_control": pick(["end-to-end", "end-to-end", "end-to-end", "pfc"]),
        "cluster.placement": pick(["packed", "random"]),
        "degraded.jitter": pick([0.01, 0.02, 0.05]),
        "cluster.nic_bandwidth": pick(["200Gb/s", "400Gb/s"]),
        "cluster.fabric.kind": pick(["fat-tree", "rail-optimized"]),
        "cluster.nics_per_node": pick([8, 8, 4]),
        "degraded.slow_gpus": pick(["[]", "[]", '[{"rank": 77, "slowdown": 1.5}]']),
        "seed": seed,
    }
    if pick([False, False, True]):
        settings |= {
            "model": pick(["mixtral-8x22b", "qwen3-30b-a3b"]),
            "plan.tp": pick([1, 2]),
            "plan.pp": pick([1, 4, 8]),
            "plan.cp": 1,
            "plan.virtual_stages": 1,
            "plan.zero": pick([1, 1, 2, 3]),
            "plan.expert_dispatch": pick(["all-to-all", "deepep", "deepep"]),
            "training.balanced_routing": pick(["true", "false"]),
            "training.global_batch": gpus * pick([1, 2]),
        }
        settings["plan.ep"] = 8 if settings["model"] == "mixtral-8x22b" else pick([16, 32])
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def result_of(arguments: list[str], seconds: float) -> Any:
    command = ["build/lockstep", "run", "examples/tutorial.json", "--json", *arguments]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, check=True, timeout=seconds)
    return json.loads(process.stdout)


def compare(job: list[str], seconds: float) -> tuple[str, float | None]:
    """What became of the job, and the approximation's error if it is known."""
    try:
        result = result_of(job, seconds)
    except subprocess.TimeoutExpired:
        return "too slow", None
    if result["simulation"]["approximation"] == "none":
        return "replayed exactly", None
    try:
        exact = result_of([*job, "--exact"], seconds)
    except subprocess.TimeoutExpired:
        return "approximated, but too slow with --exact", None
    return "approximated", result["step"]["time_s"] / exact["step"]["time_s"] - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=3000, help="the first seed")
    parser.add_argument("--jobs", type=int, default=60, help="how many jobs to draw")
    parser.add_argument("--seconds", type=float, default=30, help="the time limit of each replay")
    arguments = parser.parse_args()
    outcomes: Counter[str] = Counter()
    for seed in range(arguments.first, arguments.first + arguments.jobs):
        outcome, error = compare(random_job(seed), arguments.seconds)
        outcomes[outcome] += 1
        print(f"seed {seed}: {outcome}" + ("" if error is None else f", {error:+.2%}"), flush=True)
    print("; ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))


if __name__ == "__main__":
    main()
