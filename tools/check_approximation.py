#!/usr/bin/env python3
"""Compares the step of large random jobs with what --exact gives. docs/performance.md holds the result."""

import argparse
import json
import random
import statistics
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DENSE_LAYERS = {"llama3.1-8b": 32, "llama3.1-70b": 80}

Settings = dict[str, object]


def random_cluster(rng: random.Random) -> Settings:
    """It has jitter, and enough GPUs that little folds."""
    pick = rng.choice
    gpu, nics = pick([("h100-sxm", 8), ("h100-sxm", 8), ("h100-sxm", 4), ("gb200", 4)])
    return {
        "cluster.gpu": gpu,
        "cluster.nics_per_node": nics,
        "cluster.gpu.memory": "1TB",
        "cluster.nic_bandwidth": pick(["200Gb/s", "400Gb/s"]),
        "cluster.placement": pick(["packed", "packed", "random"]),
        "cluster.fabric.kind": pick(["fat-tree", "rail-optimized"]),
        "cluster.fabric.routing": pick(["ecmp", "ecmp", "adaptive"]),
        "cluster.fabric.oversubscription": pick([1, 1, 2, 4, 8]),
        "cluster.fabric.flow_control": pick(["end-to-end", "end-to-end", "end-to-end", "pfc"]),
        "degraded.jitter": pick([0.01, 0.02, 0.05]),
        "degraded.slow_gpus": pick(["[]", "[]", '[{"rank": 77, "slowdown": 1.5}]']),
    }


def random_training(rng: random.Random, gpus: int) -> Settings:
    pick = rng.choice
    model = pick(["llama3.1-8b", "llama3.1-70b", "llama3.1-70b", "mixtral-8x22b", "qwen3-30b-a3b"])
    schedule = pick(["1f1b", "1f1b", "1f1b", "zero-bubble", "dualpipe", "dualpipe-v"])
    settings: Settings = {"model": model, "plan.schedule": schedule}
    if model in DENSE_LAYERS:
        tp, cp, pp = pick([4, 8, 8]), pick([1, 1, 2]), pick([4, 8, 16])
        if schedule == "1f1b":
            settings["plan.virtual_stages"] = pick(
                [chunks for chunks in (1, 2, 5) if DENSE_LAYERS[model] % (pp * chunks) == 0])
    else:
        tp, cp, pp = pick([1, 2]), 1, pick([1, 4, 8] if schedule == "1f1b" else [4, 8])
        settings |= {
            "plan.ep": 8 if model == "mixtral-8x22b" else pick([16, 32, 64]),
            "plan.expert_dispatch": pick(["all-to-all", "deepep", "deepep"]),
            "training.balanced_routing": pick(["true", "false"]),
        }
    return settings | {
        "plan.tp": tp,
        "plan.cp": cp,
        "plan.pp": pp,
        "plan.order": pick(["tp-cp-pp-dp", "tp-cp-dp-pp"]) if model in DENSE_LAYERS else "tp-cp-dp-pp",
        "plan.zero": pick([0, 1, 1, 2, 3] if schedule == "1f1b" else [0, 1]),
        "plan.dp_overlap": pick(["true", "false"]),
        "plan.pp_overlap": pick(["true", "true", "false"]),
        "training.global_batch": gpus // (tp * cp) * pick([2, 4]),
        "training.seq_len": pick([4096, 8192]),
    }


def random_deepseek(rng: random.Random, gpus: int) -> Settings:
    """It changes DeepSeek-V3's own job, whose wide gangs send to each other on many routes."""
    pick = rng.choice
    gpu, domain = pick([("h800", 8), ("b200", 8), ("gb200", 36), ("gb200", 72), ("gb200", 72)])
    return {
        "cluster.gpus": gpus,
        "cluster.gpu": gpu,
        "cluster.domain_gpus": domain,
        "cluster.nic_bandwidth": pick(["200Gb/s", "400Gb/s", "800Gb/s", "1600Gb/s"]),
        "cluster.fabric.kind": pick(["fat-tree", "rail-optimized"]),
        "cluster.fabric.routing": "ecmp",
        "cluster.fabric.oversubscription": pick([1, 1, 2]),
        "degraded.jitter": pick([0, 0.02]),
        "training.global_batch": pick([15360, 30720]),
        "training.balanced_routing": pick(["true", "true", "false"]),
    }


def random_interleaving(rng: random.Random, gpus: int) -> Settings:
    """A large dense model with many chunks and few micro-batches, so that every send is waited for."""
    pick = rng.choice
    pp = pick([8, 16])
    return {
        "model": "llama3.1-405b",
        "plan.tp": 8,
        "plan.pp": pp,
        "plan.virtual_stages": pick([4, 7] if pp == 16 else [8, 15]),
        "plan.order": pick(["tp-cp-pp-dp", "tp-cp-dp-pp"]),
        "plan.zero": pick([1, 2]),
        "plan.tp_overlap": pick(["true", "false"]),
        "plan.recompute": pick(["none", "full"]),
        "training.global_batch": gpus // 8 * pick([1, 2]),
        "training.seq_len": pick([8192, 16384]),
        "training.precision": pick(["bf16", "fp8"]),
    }


def random_job(seed: int) -> list[str]:
    rng = random.Random(seed)
    gpus = rng.choice([2048, 4096, 4096])
    if seed % 4 == 3:
        scenario, settings = "deepseek-v3-2k", random_deepseek(rng, gpus)
    else:
        training = random_interleaving if seed % 4 == 2 else random_training
        scenario, settings = "tutorial", {"cluster.gpus": gpus} | random_cluster(rng) | training(rng, gpus)
    options = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    return [f"examples/{scenario}.json", "--set", f"seed={seed}", *options]


def result_of(arguments: list[str], seconds: float) -> Any:
    command = ["build/lockstep", "run", *arguments, "--json"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, check=True, timeout=seconds)
    return json.loads(process.stdout)


def compare(job: list[str], seconds: float) -> tuple[str, float | None]:
    """What became of the job, and the approximation's error if it is known."""
    try:
        result = result_of(job, seconds)
    except subprocess.TimeoutExpired:
        return "too slow", None
    except subprocess.CalledProcessError as failure:
        return f"failed with status {failure.returncode}", None
    if result["simulation"]["approximation"] == "none":
        return "replayed exactly", None
    if any("may be off by several percent" in warning for warning in result["warnings"]):
        return "too large to approximate well", None
    try:
        exact = result_of([*job, "--exact"], seconds)
    except subprocess.TimeoutExpired:
        return "approximated, but too slow with --exact", None
    return "approximated", result["step"]["time_s"] / exact["step"]["time_s"] - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=200, help="how many jobs to draw")
    parser.add_argument("--seconds", type=float, default=30, help="the time limit of each replay")
    arguments = parser.parse_args()
    outcomes: Counter[str] = Counter()
    errors = []
    for seed in range(arguments.first, arguments.first + arguments.jobs):
        outcome, error = compare(random_job(seed), arguments.seconds)
        outcomes[outcome] += 1
        errors += [] if error is None else [abs(error)]
        print(f"seed {seed}: {outcome}" + ("" if error is None else f", {error:+.2%}"), flush=True)
    print("; ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    if errors:
        print(f"mean error {statistics.mean(errors):.2%}; worst {max(errors):.2%}")


if __name__ == "__main__":
    main()
